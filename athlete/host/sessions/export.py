"""Writes sessions' deliverables and ledgers into a folder."""

import asyncio
import filecmp
import os
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from athlete.agent.session import Session
from athlete.errors import Declined, ToolError
from athlete.host.sessions import ledger
from athlete.settings.language import say
from athlete.workspace.paths import Workspace, replacing

LEDGER = "LEDGER.md"

Content = Path | bytes


async def export(sessions: Sequence[Session], out: Path, project: Path | None) -> tuple[list[Path], list[str]]:
    """Export sessions. Returns the files that are now in `out`, and the deliverables that could not be had."""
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
