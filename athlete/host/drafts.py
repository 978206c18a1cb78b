"""Carries a reply that is still streaming from the process that has it to the processes that want to show it.

A reader keeps a locked file in the state folder, named after the session. While a model replies, its process fills
each such file. So nothing is written unless someone is looking, and nothing stays.
"""

import asyncio
import contextlib
import fcntl
import os
import secrets
import string
from collections.abc import Callable, Iterator
from pathlib import Path

from athlete.agent.session import Session
from athlete.settings.secrets import redact

FOLDER = "drafts"
EVERY = 0.1  # seconds


def draft_of(session: Session) -> str:
    """Return the reply that this process is receiving. Its last word waits, as it may be the first half of a key."""
    return redact("".join(session.draft)).rstrip(string.ascii_letters + string.digits + "-_:")


@contextlib.contextmanager
def reading(state: Path, session_id: str) -> Iterator[Callable[[], str]]:
    """Ask for a session's drafts. Yields a function that returns the latest one from another process."""
    (state / FOLDER).mkdir(exist_ok=True)
    path = state / FOLDER / f"{session_id}.{secrets.token_hex(4)}"
    unready = path.with_name(f".{path.name}")
    with unready.open("w+b", buffering=0) as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        unready.rename(path)
        try:
            yield lambda: os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0).decode(errors="ignore")
        finally:
            path.unlink(missing_ok=True)


class DraftWriter:
    """Fills the readers' files for the sessions that are waiting for a model in this process."""

    def __init__(self, state: Path) -> None:
        self._folder = state / FOLDER
        self._streaming: dict[str, Session] = {}
        self._filled: set[str] = set()
        self._timer: asyncio.TimerHandle | None = None

    @contextlib.contextmanager
    def streaming(self, session: Session) -> Iterator[None]:
        """Share a session's draft for as long as the block lasts."""
        self._streaming[session.row.id] = session
        self._timer = self._timer or asyncio.get_running_loop().call_later(EVERY, self._tick)
        try:
            yield
        finally:
            self._streaming.pop(session.row.id, None)
            for name in [name for name in self._filled if name.startswith(f"{session.row.id}.")]:
                self._filled.remove(name)
                self._write(name, "")

    def _tick(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(EVERY, self._tick) if self._streaming else None
        with contextlib.suppress(OSError):
            for name in os.listdir(self._folder):
                if session := self._streaming.get(name.partition(".")[0]):
                    self._filled.add(name)
                    self._write(name, draft_of(session))

    def _write(self, name: str, text: str) -> None:
        with contextlib.suppress(OSError), open(self._folder / name, "r+b") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                file.truncate(file.write(text.encode(errors="replace")))
            else:  # its reader was killed
                os.unlink(file.name)
