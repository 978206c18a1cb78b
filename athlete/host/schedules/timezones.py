"""A user's time zone: the one in the settings, or else the one that they gave."""

import asyncio
from zoneinfo import ZoneInfo, available_timezones

from athlete.agent.questions import ask
from athlete.agent.session import Session
from athlete.errors import ToolError
from athlete.journal.events import Asked
from athlete.settings.language import say


async def known(session: Session) -> ZoneInfo | None:
    name = session.services.settings.timezone or await session.services.store.mark(session.row.channel, _mark(session))
    return ZoneInfo(name) if name else None


async def needed(session: Session) -> ZoneInfo:
    """If it is not known, the task waits for the user to say."""
    return await known(session) or await keep(session, ask(session.state, Asked("timezone", say("which_timezone"))))


async def keep(session: Session, words: str) -> ZoneInfo:
    if not (name := await asyncio.to_thread(_named, words)):
        raise ToolError(
            f"The user's time zone was given as {words!r}, which is no IANA name. "
            "Call set_timezone with the one that is meant, such as Asia/Shanghai, then go on."
        )
    await session.services.store.set_marks(session.row.channel, {_mark(session): name})
    return ZoneInfo(name)


def _named(words: str) -> str:
    """A zone by its name or its city. `EST` and `GMT+8` are left to the model: as zones they are not what is meant."""
    typed = "_".join(words.casefold().split())
    names = [name for name in available_timezones() if name == "UTC" or ("/" in name and not name.startswith("Etc/"))]
    found = [name for name in names if typed in (name.casefold(), name.casefold().rpartition("/")[2])]
    return found[0] if len(found) == 1 else ""


def _mark(session: Session) -> str:
    return f"timezone:{session.row.chat if session.recipient.in_chat else ''}"
