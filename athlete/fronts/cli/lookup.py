"""Finds the session that a command means."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path

from athlete import app
from athlete.agent.session import Session
from athlete.errors import SettingsError
from athlete.host.host import Host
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
    """Return the session of this id, or without one the project's latest. Raises SettingsError if there is none."""
    if session is not None:  # a script's unset variable must not stand for the latest session
        if row := await store.session(session):
            return row
        raise SettingsError(say("no_such_session", session=session or '""'))
    if latest := await store.latest_sessions(str(project), 1):
        return latest[0]
    raise SettingsError(say("no_sessions"))


def looking(settings: Settings, project: Path) -> contextlib.AbstractAsyncContextManager[Host]:
    """Open a host for work that calls no model, so none needs to be set up."""
    return app.open_host(settings, project, model=NoModel())


async def session(host: Host, session_id: str | None) -> Session:
    """Open the session that `find` gives, with its state up to date."""
    found = host.session(await find(host.store, host.project, session_id))
    await found.catch_up()
    return found
