"""The register of calls that are changing a workspace, in any process. It is how one call learns of the others.

Each call has a file: a header, and then a line from every other call that ended meanwhile. The call holds a lock on
that file and touches it as it runs, so a file without a lock belongs to a call that was cut short, and says when.
"""

import contextlib
import fcntl
import functools
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import msgspec
from msgspec import Struct

from athlete.workspace.paths import Workspace, ensure_folder
from athlete.workspace.snapshots.versions import Edit

FOLDER = "running"


class Header(Struct, frozen=True):
    """The first line of a call's file: who makes the call, where, and from which snapshot."""

    root: bytes
    owner: str
    """The session that has the user. Its workers' calls count as its own."""
    snapshot: str
    only: list[str] | None
    """The paths that the call is held to, if it is."""
    begun: float


class Change(Struct, frozen=True):
    """What came of one call."""

    edits: tuple[Edit, ...] = ()
    refused: tuple[str, ...] = ()
    """The files that were put back, since the call had no right to change them."""
    notices: tuple[str, ...] = ()
    """What the user has to be told."""


class Line(Struct, frozen=True):
    """A later line of a call's file: what another call changed while this one ran."""

    root: bytes
    change: Change
    own: bool = False
    """It is the result of this very call, which was stopped before that could be recorded."""


@dataclass(frozen=True)
class Call:
    """One file of the register, as it was read."""

    file: Path
    header: Header
    alive: bool
    last_seen: float
    lines: list[Line]

    @property
    def session(self) -> str:
        return self.file.name.split(".")[1]

    @property
    def result(self) -> Change | None:
        """What came of it, if it was stopped in good order."""
        return next((line.change for line in self.lines if line.own), None)

    def tell(self, line: Line) -> None:
        """Add a line to this call's file. If the call is dead, the file keeps the time at which it was last alive."""
        with contextlib.suppress(OSError), open(os.open(self.file, os.O_WRONLY | os.O_APPEND), "ab") as file:
            file.write(b"\n" + msgspec.json.encode(line))
            file.flush()
            if not self.alive:
                os.utime(file.fileno(), (self.last_seen, self.last_seen))


def file_of(workspace: Workspace, purpose: str) -> Path:
    """Where a session's call is registered. `purpose` tells it from the session's other calls."""
    name = hashlib.sha256(purpose.encode()).hexdigest()[:12]
    return workspace.state / FOLDER / f"{_key(workspace.root)}.{workspace.session}.{name}"


def enter(file: Path, header: Header) -> BinaryIO:
    """Register a call. It counts as alive until the returned file is closed."""
    ensure_folder(file.parent)
    held = file.open("wb", buffering=0)
    try:
        fcntl.flock(held, fcntl.LOCK_EX)
        held.write(msgspec.json.encode(header))
    except OSError:
        held.close()
        file.unlink()
        raise
    return held


def read(file: Path) -> Call | None:
    """Return the call that a file of the register describes, or None if the file is gone or torn."""
    try:
        with file.open("rb") as opened:
            try:
                fcntl.flock(opened, fcntl.LOCK_SH | fcntl.LOCK_NB)
                alive = False
            except BlockingIOError:
                alive = True
            first, *rest = opened.read().split(b"\n")
            header = msgspec.json.decode(first, type=Header)
            last_seen = os.fstat(opened.fileno()).st_mtime
    except (OSError, ValueError):
        return None
    lines = []
    for text in rest:
        with contextlib.suppress(ValueError):  # its writer was killed midway
            lines.append(msgspec.json.decode(text, type=Line))
    return Call(file, header, alive, last_seen, lines)


def around(root: Path, state: Path) -> Iterator[Call]:
    """Yield the calls in this folder, and in folders above and below it, with those that were cut short."""
    key = _key(root)
    for file in files(state):
        theirs = file.name.partition(".")[0]
        if (theirs.startswith(key) or key.startswith(theirs)) and (call := read(file)):
            other = Path(os.fsdecode(call.header.root))
            if other == root or (_nested(other, root) and not (other.is_relative_to(state) or state in root.parents)):
                yield call


def files(state: Path) -> list[Path]:
    """Return all files of the register."""
    try:
        return list((state / FOLDER).iterdir())
    except FileNotFoundError:
        return []


def _nested(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


@functools.lru_cache(maxsize=256)
def _key(root: Path) -> str:
    """A short name for a folder, which starts with that of each folder above it."""
    return "".join(hashlib.sha256(os.fsencode(part)).hexdigest()[:4] for part in root.parts[:48])
