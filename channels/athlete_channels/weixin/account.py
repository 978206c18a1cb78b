"""What a WeChat sign-in leaves behind, in a file that only its owner can read."""

from pathlib import Path

import msgspec
from msgspec import Struct

from athlete.settings import secrets
from athlete.settings.schema import Settings
from athlete.settings.sources import state_folder
from athlete.workspace.paths import replacing


class Account(Struct, frozen=True):
    """A signed-in bot, with its token and its server."""

    token: str
    bot: str
    owner: str
    """Who scanned the code."""
    url: str

    @staticmethod
    def file(settings: Settings) -> Path:
        return state_folder(settings) / "weixin.json"

    @classmethod
    def load(cls, settings: Settings) -> "Account | None":
        """Return the saved account, or None if there is none that can be read."""
        try:
            account = msgspec.json.decode(cls.file(settings).read_bytes(), type=cls)
        except (FileNotFoundError, ValueError):
            return None
        secrets.guard(account.token)
        return account

    def save(self, settings: Settings) -> None:
        """Write the account to a file that only the user can read."""
        self.file(settings).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(self.file(settings)) as draft:
            draft.touch(mode=0o600)
            draft.write_bytes(msgspec.json.encode(self))
        self.file(settings).chmod(0o600)
