"""Locks between processes. The system lets go of one when its process dies, however it dies."""

import contextlib
import fcntl
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO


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


def discard(state: Path, name: str) -> None:
    (state / "locks" / name).unlink(missing_ok=True)
