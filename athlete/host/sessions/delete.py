"""Removes a session for good, with all that the state folder has of it."""

import asyncio
import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path

from athlete.agent.session import Session
from athlete.errors import ToolError
from athlete.host import locks
from athlete.host.channel import File, decode_outbound
from athlete.host.sessions.forgetting import erase_history
from athlete.host.sessions.pruning import Pruner, remove_tree
from athlete.journal.events import Received
from athlete.store import erasing
from athlete.workspace import snapshots, worktrees
from athlete.workspace.paths import READINGS
from athlete.workspace.snapshots import running


async def delete(session: Session, pruner: Pruner) -> list[Path]:
    """Delete a session and its workers, and return the worktrees that stay because they hold work.

    The journal goes last, so that a failed attempt can be repeated.
    """
    store, workspace = session.services.store, session.workspace
    async with locks.at_rest(session):
        await session.catch_up()
        family = await store.family(session.row.id)
        spared = await asyncio.to_thread(_clear_trees, session)
        for row in await store.undelivered(session.row.id):
            if isinstance(message := decode_outbound(row.body), File):
                Path(message.copy).unlink(missing_ok=True)
        for each in family:
            if (scratch := dataclasses.replace(workspace, session=each).scratch).exists():
                await asyncio.to_thread(remove_tree, scratch)
        await _drop_traces(session, family, pruner)
        await store.delete(family)
        await erasing.leave_no_trace(store)
        for each in family:
            locks.discard(workspace.state, each)
    return spared


async def _drop_traces(session: Session, family: Sequence[str], pruner: Pruner) -> None:
    """Remove what else the state folder has of a session: copies of its files, and the lines that were typed."""
    workspace, row, journal = session.workspace, session.row, await session.journal()
    for file in running.files(workspace.state):
        if (call := running.read(file)) and call.session in family:
            file.unlink(missing_ok=True)
    requests = [event for event in journal if isinstance(event, Received)]
    own = {name for event in requests for name in event.files}
    own |= {edit.path for event in journal for edit in getattr(event, "edits", ())}
    if snapshots.folder_of(workspace.root, workspace.state).is_dir():
        await pruner.drop_copies(workspace.root, lambda name: name not in own, without=family)
    typed = {line for event in requests for line in event.text.split("\n") if line.strip()}
    erase_history(workspace.state, lambda line: "" if line in typed else line)
    for reading in (workspace.state / READINGS).glob("*.md"):
        if row.created <= reading.stat().st_mtime <= row.updated:
            reading.unlink()


def _clear_trees(session: Session) -> list[Path]:
    workspace = session.workspace
    for name, made in session.state.team.trees.items():
        with contextlib.suppress(ToolError):  # if it cannot be told what a worktree holds, it stays
            if not worktrees.edits(workspace, name, made.base):
                worktrees.remove(workspace, name)
    with contextlib.suppress(OSError):
        workspace.trees.rmdir()
    return sorted(workspace.trees.glob("*"))
