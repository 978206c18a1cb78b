"""What one call changed in the workspace, once all that it had no right to change has been put back."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Iterable
from dataclasses import dataclass

from athlete.workspace import planted, sandbox, snapshots
from athlete.workspace.limits import Access
from athlete.workspace.paths import Workspace
from athlete.workspace.snapshots import Edit
from athlete.workspace.versions import ABSENT, UNKEPT

GIT_DATA = re.compile(r"((?:.*/)?\.git/)(HEAD|objects/(?:[0-9a-f]{2}/[0-9a-f]+|pack/[^/]+\.pack))")


@dataclass(frozen=True)
class Leave:
    """What a call may do beyond the usual."""

    outside: bool = False
    """It runs outside the sandbox."""
    approved: bool = False
    """A person has approved it, so it may change what is protected."""


@dataclass
class Change:
    edits: tuple[Edit, ...] = ()
    refused: tuple[str, ...] = ()


async def snapshot(workspace: Workspace, only: Iterable[str] | None = None) -> str:
    return await asyncio.to_thread(lambda: snapshots.of(workspace).take(only))


@contextlib.asynccontextmanager
async def watching(workspace: Workspace, leave: Leave, before: str | None = None) -> AsyncIterator[Change]:
    """Yields a Change that is filled in when the block ends, however it ends."""
    change, before = Change(), before or await snapshot(workspace)
    try:
        yield change
    finally:
        edits = await asyncio.shield(asyncio.to_thread(snapshots.of(workspace).edits_since, before))
        if leave.outside and leave.approved:
            change.edits = _work(edits)
        elif edits:
            await asyncio.shield(_settle(workspace, edits, change, leave))


async def since(workspace: Workspace, before: str) -> tuple[Edit, ...]:
    """For a call that was cut short. The user may have been at work since, so nothing is put back."""
    return _work(await asyncio.to_thread(snapshots.of(workspace).edits_since, before))


async def _settle(workspace: Workspace, edits: list[Edit], change: Change, leave: Leave) -> None:
    inside = {
        workspace.name(path): granted for path, granted in workspace.limits().items() if workspace.root in path.parents
    }
    locked = tuple(f"{name}/" for name, granted in inside.items() if granted < Access.WRITE)
    barred = [
        e
        for e in edits
        if f"{e.path}/".startswith(locked)
        or (not leave.approved and workspace.protects(e.path))
        or (not e.of_git and workspace.forbids(e.path))
    ]
    if barred and not leave.outside and (backend := await sandbox.backend(workspace)) and backend.masks:
        # The sandbox kept these from the command, so it is the user who changed them.
        masked = locked + tuple(f"{workspace.name(path)}/" for path in workspace.protected)
        theirs = {edit for edit in barred if edit.before and edit.after and f"{edit.path}/".startswith(masked)}
        edits, barred = ([edit for edit in each if edit not in theirs] for each in (edits, barred))

    change.refused = await asyncio.to_thread(_put_back, workspace, edits, barred)
    refused = set(change.refused)
    change.edits = _work([edit for edit in edits if edit.path not in refused])


def _put_back(workspace: Workspace, edits: list[Edit], barred: list[Edit]) -> tuple[str, ...]:
    versions = snapshots.of(workspace).versions

    def restore(edit: Edit) -> bool:
        with contextlib.suppress(OSError):
            versions.restore(edit.before, workspace.root / edit.path)
            return True
        return False

    # A new file without a copy stays: it may be one of the user's, under another name.
    due = [e for e in barred if e.before or not (e.after.startswith(UNKEPT) or planted.SENSITIVE.fullmatch(e.path))]
    restored = {edit.path: edit for edit in due if restore(edit)}
    rest = {edit.path: edit for edit in edits if edit.after and edit.path not in restored}
    disarmed = planted.disarm(workspace.root, rest, lambda name: versions.get(rest[name].before))
    for name in disarmed:
        if rest[name].before:
            restore(rest[name])
    return (*restored, *disarmed)


def _work(edits: list[Edit]) -> tuple[Edit, ...]:
    """Git's own files count only when a repository was destroyed: undo leaves the user's history alone."""
    data = {edit: found for edit in edits if (found := GIT_DATA.fullmatch(edit.path))}
    repacked = {found[1] for edit, found in data.items() if edit.after and edit.path.endswith(".pack")}
    destroyed = tuple({found[1] for edit, found in data.items() if edit.after == ABSENT} - repacked)
    # New objects stay in any case, since later commits may build on them.
    return tuple(e for e in edits if not e.of_git or (e.path.startswith(destroyed) and (e.before or e not in data)))
