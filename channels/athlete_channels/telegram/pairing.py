"""Telegram's part of `athlete init`: try a token, and find out who the owner is. Nothing is saved before it works."""

import asyncio
import contextlib
import uuid

from msgspec import structs

from athlete.errors import AthleteError
from athlete.settings import secrets
from athlete.settings.language import say
from athlete.settings.plugins import Dialogue
from athlete_channels.telegram.channel import Telegram
from athlete_channels.telegram.settings import TelegramSettings

PAIRING_SECONDS = 120


def interview(settings: TelegramSettings, dialogue: Dialogue) -> None:
    """Ask until there is a bot that works, or the person skips it."""
    while not _set_up_bot(settings, dialogue):
        settings = structs.replace(settings, token="")


def _set_up_bot(settings: TelegramSettings, dialogue: Dialogue) -> bool:
    if not (token := settings.token or dialogue.ask("telegram_token")):
        return True
    secrets.guard(token)
    # The channel refuses an empty allowlist, and no user has the id 0.
    trial = structs.replace(settings, token=token, allowed_user_ids=("0",))
    try:
        bot = asyncio.run(_name_of_bot(trial))
    except AthleteError as error:
        dialogue.tell(f"✗ {error}", failed=True)
        return False
    dialogue.tell(f"✓ {bot}")
    known = ",".join(settings.allowed_user_ids)
    users = ""
    while not users:
        users = dialogue.ask("telegram_allowed_user_ids", known) or asyncio.run(_pair(trial, dialogue))
    if not settings.token:
        dialogue.save({"telegram_token": token, "telegram_allowed_user_ids": users})
    elif users != known:
        dialogue.save({"telegram_allowed_user_ids": users})
    dialogue.tell(say("init_bot_ready", bot=bot, users=users))
    return True


async def _name_of_bot(settings: TelegramSettings) -> str:
    async with contextlib.aclosing(Telegram(settings)) as channel:
        return await channel.connect()


async def _pair(settings: TelegramSettings, dialogue: Dialogue) -> str:
    """Return the id of whoever sends a code that only this terminal shows. Anyone can write to a bot."""
    code = uuid.uuid4().hex[:12]
    try:
        async with asyncio.timeout(PAIRING_SECONDS), contextlib.aclosing(Telegram(settings)) as channel:
            dialogue.tell(say("init_pair", bot=(await channel.connect()).removeprefix("@"), code=code))
            return await channel.sender_of(f"/start {code}")
    except (AthleteError, TimeoutError) as error:
        dialogue.tell(f"✗ {str(error) or say('init_unpaired', seconds=PAIRING_SECONDS)}", failed=True)
        return ""
