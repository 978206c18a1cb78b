"""Locks between processes. The system lets go of one when its process dies, however it dies."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def claim(state: Path, name: str) -> Iterator[bool]:
    """Hold the lock of this name, if no other process does. Yields whether it was free."""
    folder = state / "locks"
    folder.mkdir(exist_ok=True)
    with (folder / name).open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            free = True
        except BlockingIOError:
            free = False
        yield free
