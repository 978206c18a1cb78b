"""Copies a server's error output to its log, without keys."""

import asyncio
import codecs
import contextlib
import os
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from athlete.settings.secrets import redact
from athlete_tools.mcp.config import HIDDEN

PIECE = 1 << 20  # bytes; no less than a pipe holds, so one read empties it
LONGEST_KEY = 8192  # characters


@contextlib.contextmanager
def pipe_to(log: Path, keys: Collection[str]) -> Iterator[Path]:
    """Make a named pipe whose content is copied to `log`, with `keys` and all known secrets hidden."""
    loop = asyncio.get_running_loop()
    decode = codecs.getincrementaldecoder("utf-8")("replace").decode
    held = ""

    def copy() -> None:
        nonlocal held
        with contextlib.suppress(BlockingIOError):
            held = redact(held + decode(os.read(source, PIECE)))
        for key in keys:
            held = held.replace(key, HIDDEN)
        # An unfinished line may end in the first half of a key.
        end = max(held.rfind("\n") + 1, len(held) - LONGEST_KEY)
        write(held[:end])
        held = held[end:]

    def write(text: str) -> None:
        with contextlib.suppress(OSError):  # a full disk must not stop the server
            file.write(text.encode())

    log.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, log.open("wb", buffering=0) as file:
        pipe = Path(folder, "errors")
        os.mkfifo(pipe)
        source = os.open(pipe, os.O_RDWR | os.O_NONBLOCK)  # as a writer too, or it would be at its end at once
        loop.add_reader(source, copy)
        try:
            yield pipe
        finally:
            loop.remove_reader(source)
            copy()
            write(held)
            os.close(source)
