"""Finds a user's time zone: the one in the settings, or else the one that they gave."""

import asyncio
from zoneinfo import ZoneInfo, available_timezones

from athlete.agent.questions import ask
from athlete.agent.session import Session
from athlete.errors import ToolError
from athlete.identity.users import User
from athlete.journal.events import Asked
from athlete.settings.language import say
from athlete.store.store import SHARED


async def known(session: Session, user: User | None = None) -> ZoneInfo | None:
    """Return the time zone of a user, by default the task's, if it is known."""
    name = session.services.settings.timezone or await session.services.store.mark(SHARED, _mark(user or session.asker))
    return ZoneInfo(name) if name else None


async def needed(session: Session) -> ZoneInfo:
    """Return the user's time zone. If it is not known, the task waits for them to say."""
    return await known(session) or await keep(session, ask(session.state, Asked("timezone", say("which_timezone"))))


async def keep(session: Session, words: str) -> ZoneInfo:
    """Store the time zone that some words name, or raise ToolError."""
    if not (name := await asyncio.to_thread(_named, words)):
        raise ToolError(
            f"The user's time zone was given as {words!r}, which is no IANA name. "
            "Call set_timezone with the one that is meant, such as Asia/Shanghai, then go on."
        )
    await session.services.store.set_marks(SHARED, {_mark(session.asker): name})
    return ZoneInfo(name)


def _named(words: str) -> str:
    """Return a zone by its name or its city.

    `EST` and `GMT+8` are left to the model: as zones they are not what is meant.
    """
    typed = "_".join(words.casefold().split())
    names = [name for name in available_timezones() if name == "UTC" or ("/" in name and not name.startswith("Etc/"))]
    found = [name for name in names if typed in (name.casefold(), name.casefold().rpartition("/")[2])]
    return found[0] if len(found) == 1 else ""


def _mark(user: User) -> str:
    return f"timezone:{user.id}"
