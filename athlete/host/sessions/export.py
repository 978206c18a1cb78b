"""What exporting and deleting a session do on disk."""

import asyncio
import contextlib
import dataclasses
import filecmp
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from athlete.agent.session import Session
from athlete.errors import Declined, ToolError
from athlete.host import locks
from athlete.host.channel import File, decode_outbound
from athlete.host.sessions import ledger
from athlete.host.sessions.forgetting import erase_history
from athlete.host.sessions.pruning import Pruner, remove_tree
from athlete.journal.events import Received
from athlete.settings.language import say
from athlete.store import erasing
from athlete.workspace import snapshots, worktrees
from athlete.workspace.paths import READINGS, Workspace, replacing
from athlete.workspace.snapshots import running

LEDGER = "LEDGER.md"

Content = Path | bytes


async def export(sessions: Sequence[Session], out: Path, project: Path | None) -> tuple[list[Path], list[str]]:
    """Returns the files that are now in `out`, and the deliverables that could not be had."""
    wanted, lost, parts = dict[Path, Content](), list[str](), list[str]()
    for session in sessions:
        workspace, tasks = session.workspace, ledger.entries(await session.journal())
        book = ledger.Ledger(session.row.id, tasks, _places(workspace))
        wanted[out / session.row.id / LEDGER] = book.markdown().encode()
        parts.append(book.markdown(level=2))
        for name in ledger.deliverables(tasks):
            # A file can be sent from outside the workspace, such as from the session's temporary folder.
            place = Path("sent", name.removeprefix(str(workspace.temp)).lstrip("/"))
            try:
                wanted[out / session.row.id / (place if os.path.isabs(name) else f"files/{name}")] = workspace.file(
                    name
                )
            except ToolError:
                lost.append(name)
    if project:
        head = f"# {say('ledger_project', name=ledger.literal(project.name))}\n"
        wanted[out / LEDGER] = "\n".join([head, *parts]).encode()
    await asyncio.to_thread(_write, out, wanted)
    return list(wanted), lost


async def delete(session: Session, pruner: Pruner) -> list[Path]:
    """Returns the worktrees that were spared. The journal goes last, so that a failed attempt can be repeated."""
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


def _places(workspace: Workspace) -> dict[Path, str]:
    own = {workspace.temp: "$TMPDIR", workspace.trees: "$WORKTREES", workspace.root: "."}
    return {Path.home(): "~", workspace.state: "$ATHLETE_HOME"} | own


def _write(out: Path, wanted: Mapping[Path, Content]) -> None:
    """Write all of it, unless anything else is in the way."""
    due = {target: content for target, content in wanted.items() if not _holds(target, content)}
    for target in due:
        folders = [folder for folder in target.parents if out in folder.parents]
        if os.path.lexists(target) or any(each.is_symlink() or each.is_file() for each in folders):
            raise Declined(say("export_in_the_way", path=target))
    for target, content in due.items():
        with replacing(target) as draft:
            draft.write_bytes(content) if isinstance(content, bytes) else shutil.copy(content, draft)


def _holds(target: Path, content: Content) -> bool:
    return target.is_file() and (
        target.read_bytes() == content if isinstance(content, bytes) else filecmp.cmp(target, content, shallow=False)
    )
