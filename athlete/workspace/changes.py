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
        await asyncio.shield(_settle(workspace, before, change, leave))


async def since(workspace: Workspace, before: str) -> tuple[Edit, ...]:
    """For a call that was cut short. The user may have been at work since, so nothing is put back."""
    return await asyncio.to_thread(lambda: _work(snapshots.of(workspace).edits_since(before)))


async def _settle(workspace: Workspace, before: str, change: Change, leave: Leave) -> None:
    if leave.outside and leave.approved:
        change.edits = await since(workspace, before)
    elif edits := await asyncio.to_thread(snapshots.of(workspace).edits_since, before):
        barred = await asyncio.to_thread(_barred, workspace, edits, leave)
        masks = bool(barred and not leave.outside and (backend := await sandbox.backend(workspace)) and backend.masks)
        change.edits, change.refused = await asyncio.to_thread(_judge, workspace, edits, barred, masks)


def _locked(workspace: Workspace) -> tuple[str, ...]:
    inside = {path: granted for path, granted in workspace.limits().items() if workspace.root in path.parents}
    return tuple(f"{workspace.name(path)}/" for path, granted in inside.items() if granted < Access.WRITE)


def _barred(workspace: Workspace, edits: list[Edit], leave: Leave) -> list[Edit]:
    locked = _locked(workspace)
    return [
        e
        for e in edits
        if f"{e.path}/".startswith(locked)
        or (not leave.approved and workspace.protects(e.path))
        or (not e.of_git and workspace.forbids(e.path))
    ]


def _judge(
    workspace: Workspace, edits: list[Edit], barred: list[Edit], masks: bool
) -> tuple[tuple[Edit, ...], tuple[str, ...]]:
    """The edits that stand, and the names of the files that were put back."""
    if masks:  # The sandbox kept these from the command, so it is the user who changed them.
        masked = _locked(workspace) + tuple(f"{workspace.name(path)}/" for path in workspace.protected)
        theirs = {edit for edit in barred if edit.before and edit.after and f"{edit.path}/".startswith(masked)}
        edits, barred = ([edit for edit in each if edit not in theirs] for each in (edits, barred))
    refused = _put_back(workspace, edits, barred)
    gone = set(refused)
    return _work([edit for edit in edits if edit.path not in gone]), refused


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
