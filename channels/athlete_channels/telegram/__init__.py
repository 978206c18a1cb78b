"""Telegram, as a channel plug-in. Every command imports this, so the bot's library is imported only when needed."""

from pathlib import Path
from typing import TYPE_CHECKING

from athlete.settings.language import add_messages, say
from athlete.settings.plugins import Dialogue, NotSetUp
from athlete.settings.schema import Settings
from athlete_channels.telegram.settings import TelegramSettings

if TYPE_CHECKING:
    from athlete.host.channel import Service

SETTINGS = TelegramSettings
add_messages(Path(__file__).with_name("messages.toml"))


def create(settings: Settings) -> "Service":
    """Return the channel, or raise NotSetUp."""
    if not (own := TelegramSettings.of(settings)).token:
        raise NotSetUp(say("telegram_no_token"))
    from athlete_channels.telegram.channel import Telegram

    return Telegram(own)


def set_up(settings: Settings, dialogue: Dialogue) -> None:
    """Ask for a bot's token, and pair the bot with its owner."""
    from athlete_channels.telegram.pairing import interview

    interview(TelegramSettings.of(settings), dialogue)
