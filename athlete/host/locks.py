"""Locks between processes. The system lets go of one when its process dies, however it dies."""

import asyncio
import contextlib
import fcntl
import os
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import BinaryIO

from athlete.agent.session import Session
from athlete.errors import Declined
from athlete.settings.language import say

POLL = 0.2  # seconds


@contextlib.contextmanager
def claim(state: Path, name: str) -> Iterator[BinaryIO | None]:
    """Hold the lock of this name, if no other process does. Yields its file, in which the holder can leave a note."""
    folder = state / "locks"
    folder.mkdir(exist_ok=True)
    with (folder / name).open("a+b", buffering=0) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            free = True
        except BlockingIOError:
            free = False
        yield file if free else None


@contextlib.asynccontextmanager
async def turn(state: Path, name: str) -> AsyncIterator[bool]:
    """Wait for a lock, and yield whether its last holder crashed: the file is not empty while it is held."""
    while True:
        with claim(state, name) as lock:
            if lock:
                crashed = lock.seek(0, os.SEEK_END)
                lock.truncate(1)  # takes no room on a full disk
                try:
                    yield bool(crashed)
                finally:
                    lock.truncate(0)
                return
        await asyncio.sleep(POLL)


@contextlib.asynccontextmanager
async def at_rest(session: Session) -> AsyncIterator[None]:
    """Keep a session from being run, or refuse if it is. Its workers run only under its lock, or as cluster jobs."""
    with claim(session.workspace.state, session.row.id) as lock:
        if not lock or await session.host.runs_elsewhere(session):
            raise Declined(say("session_busy", session=session.row.id))
        yield


def is_abandoned(session: Session) -> bool:
    """Return whether a session is in the middle of a task that no process here is running."""
    with claim(session.workspace.state, session.row.id) as lock:
        return bool(lock) and session.row.status == "working"


def discard(state: Path, name: str) -> None:
    """Remove the lock file of a session that was deleted."""
    (state / "locks" / name).unlink(missing_ok=True)
