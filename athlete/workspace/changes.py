"""What one call changed in the workspace."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path

from athlete.text import printable
from athlete.workspace import planted
from athlete.workspace.limits import Access, access
from athlete.workspace.paths import Workspace
from athlete.workspace.tree import walk

CLOCK_GRAIN = 0.01  # seconds by which a file's time can lag behind the clock

Survey = dict[str, tuple[int, int]]
"""Each file's name, with the time of its last change and its size."""


@dataclass
class Change:
    changed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    disarmed: tuple[str, ...] = ()


@contextlib.asynccontextmanager
async def watching(workspace: Workspace, only: Path | None = None) -> AsyncIterator[Change]:
    """Yields a Change that is filled in when the block ends, however it ends."""
    change, before = Change(), await asyncio.to_thread(_survey, workspace, only)
    try:
        yield change
    finally:
        await asyncio.shield(asyncio.to_thread(_compare, workspace, only, before, change))


def since(workspace: Workspace, moment: float) -> Change:
    """For a call whose start nobody remembers: every file that is newer."""
    newer = [name for name, (at, _) in _survey(workspace, None).items() if at / 1e9 >= moment - CLOCK_GRAIN]
    return Change(_work(newer))


def _compare(workspace: Workspace, only: Path | None, before: Survey, change: Change) -> None:
    after, limits = _survey(workspace, only), workspace.limits()
    changed = [name for name, status in after.items() if before.get(name) != status]
    # What existed and was read-only has been changed by the user.
    suspects = [
        name
        for name in filter(planted.SENSITIVE.fullmatch, changed)
        if name not in before or access(limits, workspace.root / name) is Access.WRITE
    ]
    change.disarmed = tuple(planted.disarm(workspace.root, suspects))
    change.changed = _work([name for name in changed if name not in change.disarmed])
    change.removed = _work([name for name in before if name not in after])


def _work(names: list[str]) -> tuple[str, ...]:
    return tuple(printable(name) for name in names if "/.git/" not in f"/{name}")


def _survey(workspace: Workspace, only: Path | None) -> Survey:
    found: Survey = {}

    def note(name: str, path: Path | os.DirEntry[str]) -> None:
        try:
            status = os.lstat(path)
            found[name] = status.st_ctime_ns, status.st_size
        except OSError:
            pass

    def look_inside(name: str, entry: os.DirEntry[str]) -> None:
        if entry.name in planted.PLACES and entry.is_dir(follow_symlinks=False):
            for file in planted.inside(Path(entry.path)):
                note(workspace.name(file), file)
        elif planted.SENSITIVE.fullmatch(name):
            note(name, entry)

    for name, entry in [(workspace.name(only), only)] if only else walk(workspace, workspace.root, look_inside):
        note(name, entry)
    return found
