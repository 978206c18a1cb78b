"""Finds the edits since a snapshot, and tells running calls of the edits that are not theirs."""

import asyncio
import contextlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from athlete.workspace import snapshots
from athlete.workspace.paths import Workspace
from athlete.workspace.snapshots import Edit, Snapshot, git, running
from athlete.workspace.snapshots.running import Change, Line
from athlete.workspace.snapshots.versions import folders_of

SETTINGS_FOLDER = ".athlete/"
HOOKS_FOLDER = ".git/hooks/"


def make_settings_folders(workspace: Workspace) -> None:
    """Create the folders for settings and git hooks, since the sandbox can only guard a folder that exists.

    What then appears in them is known to be the user's.
    """
    for name in (SETTINGS_FOLDER, HOOKS_FOLDER):
        with contextlib.suppress(OSError):
            (workspace.root / name).mkdir()


def edits_since(workspace: Workspace, before: Snapshot) -> list[Edit]:
    """Return what differs from a snapshot, without git's bookkeeping or the creation of the settings folder."""
    store = snapshots.of(workspace)
    edits = [edit for edit in store.edits_since(before) if edit.before or edit.path != SETTINGS_FOLDER]
    return git.normalised(edits, before.get, store.copies)


def tell_others(workspace: Workspace, own: Path | None, change: Change) -> None:
    """Report a change to each call that watches the whole workspace, except the one whose register file is `own`."""
    if not change.edits:
        return
    for call in running.around(workspace.root, workspace.state):
        if call.file != own and call.header.only is None:
            call.tell(Line(bytes(workspace.root), Change(change.edits)))


def with_folders(names: Iterable[str]) -> list[str]:
    """Return these names and those of the folders that lead to them, each once."""
    found: list[str] = []
    for name in names:
        found += [*folders_of(name), name]
    return list(dict.fromkeys(found))


@contextlib.contextmanager
def announced(workspace: Workspace, names: Iterable[str]) -> Iterator[None]:
    """Write files outside any call, such that no call which is running meanwhile takes them for its own."""
    store = snapshots.of(workspace)
    with store.turn():
        others = list(running.around(workspace.root, workspace.state))
        before = store.take(with_folders(names)) if others else None
        try:
            yield
        finally:
            if before:
                tell_others(workspace, None, Change(tuple(edits_since(workspace, before))))


async def snapshot(workspace: Workspace, names: Iterable[str]) -> str:
    """Take a snapshot of these files, and return its name."""
    return await asyncio.to_thread(lambda: snapshots.of(workspace).take(with_folders(names)).name)


async def since(workspace: Workspace, name: str) -> tuple[Edit, ...]:
    """Return the edits since a snapshot that `snapshot` took."""

    def compare() -> tuple[Edit, ...]:
        before = snapshots.of(workspace).load(name)
        return tuple(edits_since(workspace, before)) if before else ()

    return await asyncio.to_thread(compare)
