"""Finds the session that a command means."""

import re
from collections.abc import Sequence
from pathlib import Path

from athlete.errors import SettingsError
from athlete.settings.language import say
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
