"""Telegram's settings. The field `token` is the variable ATHLETE_TELEGRAM_TOKEN."""

from typing import Annotated, ClassVar

from msgspec import Meta

from athlete.settings.schema import ChannelSettings, Key, Proxy, Url

UserNumber = Annotated[str, Meta(pattern=r"^\d+$", description="numeric user ids with commas between them")]


class TelegramSettings(ChannelSettings, frozen=True):
    """Telegram's settings. A project may bring a bot of its own, but may not steer the user's."""

    token: Key = ""
    """The bot's token, from @BotFather."""
    allowed_user_ids: tuple[UserNumber, ...] = ()
    """Who may talk to the bot. The first is the owner, and the others are guests."""
    api_base_url: Url = "https://api.telegram.org"
    """The Bot API server, without `/bot`."""
    proxy_url: Proxy = ""
    """A proxy for Telegram alone."""
    local_server: bool = False
    """The Bot API server runs with `--local`, and so takes files of up to 2000 MB."""

    keys: ClassVar = {"token": ("api_base_url", "proxy_url", "allowed_user_ids")}
    allowlists: ClassVar = ("allowed_user_ids",)
    project_may_set: ClassVar = ("token", "allowed_user_ids", "api_base_url", "proxy_url", "local_server")
