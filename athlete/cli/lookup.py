"""Finds the session that a command means."""

import contextlib
import re
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from athlete import app
from athlete.agent.session import Session
from athlete.errors import SettingsError
from athlete.models.base import NoModel
from athlete.settings.language import say
from athlete.settings.schema import Settings
from athlete.store.store import SessionRow, Store


def split_id(words: Sequence[str]) -> tuple[str | None, str]:
    """Tell `[ID] [TEXT]` apart. A mistyped id must not become a message, so any long run of hex digits is one."""
    if words and re.fullmatch(r"[0-9a-f]{8,}", words[0]):
        return words[0], " ".join(words[1:])
    return None, " ".join(words)


async def find(store: Store, project: Path, session: str | None) -> SessionRow:
    if session:
        if row := await store.session(session):
            return row
        raise SettingsError(say("no_such_session", session=session))
    if latest := await store.latest_sessions(str(project), 1):
        return latest[0]
    raise SettingsError(say("no_sessions"))


@contextlib.asynccontextmanager
async def opened(settings: Settings, project: Path, session_id: str | None) -> AsyncIterator[Session]:
    """A session to look at. No model needs to be set up for that."""
    async with app.open_host(settings, project, [], NoModel()) as host:
        session = host.session(await find(host.store, project, session_id))
        await session.catch_up()
        yield session
