"""What a person does at the dashboard, as items in a session's inbox."""

import asyncio
import secrets
import shutil
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from msgspec import structs

from athlete.fronts.terminal import Terminal
from athlete.host.channel import Attachment, Outbound, Text
from athlete.host.host import Host
from athlete.host.inbox import InboxMessage, Item, addressed
from athlete.host.intake.attachments import safe_name
from athlete.host.keyed_tasks import KeyedTasks
from athlete.settings.secrets import redact
from athlete.store.store import Intake, SessionRow
from athlete.text import printable


class Browser(Terminal):
    """It keeps the terminal's name, so that either can go on with what the other began."""

    def __init__(self, uploads: Path) -> None:
        super().__init__()
        self.uploads = uploads
        self.notices: dict[str, str] = {}
        """Each chat's last message, if it was a remark such as why nothing was undone. Not all are in the journal."""

    async def send(self, chat: str, message: Outbound, key: str = "") -> None:
        self.notices.pop(chat, None)
        if isinstance(message, Text) and not message.final:
            self.notices[chat] = message.markdown or message.receipt

    def keep(self, name: str, upload: IO[bytes]) -> Path:
        file = self.uploads / secrets.token_hex(8) / safe_name(name)
        file.parent.mkdir(parents=True)
        with file.open("wb") as copy:
            shutil.copyfileobj(upload, copy)
        return file

    async def fetch(self, attachment: Attachment, to: Path) -> None:
        await super().fetch(attachment, to)
        if (folder := Path(attachment.handle).parent).parent == self.uploads:
            await asyncio.to_thread(shutil.rmtree, folder)

    def letter(self, text: str, files: list[Path], *, button: str, plans: bool) -> InboxMessage:
        return InboxMessage(
            self.name, self.message(redact(printable(text)), files, button=button, plans=plans), time.time()
        )


@dataclass
class _Settling:
    host: Host
    row: SessionRow

    async def run(self) -> None:
        await self.host.run_until_idle(self.row)


class Desk:
    def __init__(self, host: Host, browser: Browser) -> None:
        self.host, self.browser = host, browser
        self._settling = KeyedTasks[_Settling]()

    def runs(self, row: SessionRow) -> bool:
        """A chat has its own service, and another folder its own settings."""
        return row.channel == self.browser.name and row.workspace == str(self.host.project)

    async def hand(self, row: SessionRow, item: Item) -> None:
        store = self.host.store
        self.browser.notices.pop(row.chat, None)
        if isinstance(item, InboxMessage):
            item = structs.replace(item, position=await store.length(row.id))
        if row.archived:
            await store.set_archived(row.id, False)
        await store.accept(self.browser.name, secrets.token_hex(8), Intake(row, [addressed(row, item)]), {})
        if self.runs(row):
            await self.host.wake(row)
            self._settling.wake(row.id, lambda: _Settling(self.host, row))

    async def aclose(self) -> None:
        await self._settling.cancel()
