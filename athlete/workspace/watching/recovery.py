"""Finds out afterwards what a call changed before a stop or a crash cut it short."""

import asyncio
from pathlib import Path

from athlete.workspace import snapshots
from athlete.workspace.paths import Workspace
from athlete.workspace.snapshots import authors, running
from athlete.workspace.snapshots.running import Change
from athlete.workspace.watching.edits import edits_since, tell_others


async def recover(workspace: Workspace, purpose: str, snapshot: str = "") -> Change:
    """Return what came of a call that was cut short, and take it off the register.

    The user may have been at work since, so nothing is put back. `snapshot` serves if the call is not registered.
    """
    file = running.file_of(workspace, purpose)
    if not (snapshot or file.exists()):
        return Change()
    change = await asyncio.to_thread(_find_change, workspace, file, snapshot)
    file.unlink(missing_ok=True)
    return change


def _find_change(workspace: Workspace, file: Path, snapshot: str) -> Change:
    store = snapshots.of(workspace)
    call = running.read(file)
    if call and call.result:
        return call.result
    with store.turn():
        before = store.load(call.header.snapshot if call else snapshot)
        if not before:
            return Change()
        edits = edits_since(workspace, before)
        if before.stored.manifest:
            edits = authors.without_ended(edits, before, workspace.root, call.lines if call else ())
        if call and call.header.only is None:
            others = [other for other in running.around(workspace.root, workspace.state) if other.file != file]
            edits = authors.without_running(edits, call.header, others, store)
        change = Change(tuple(authors.after_crash(edits, workspace.root, call.last_seen if call else 0)))
        tell_others(workspace, file, change)
        return change
