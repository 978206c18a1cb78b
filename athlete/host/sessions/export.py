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
    wanted: dict[Path, Content] = {}
    lost: list[str] = []
    parts: list[str] = []
    for session in sessions:
        workspace, tasks = session.workspace, ledger.entries(await session.journal())
        book = ledger.Ledger(session.row.id, tasks, _places(workspace))
        wanted[out / session.row.id / LEDGER] = book.markdown().encode()
        parts.append(book.markdown(level=2))
        for name in ledger.deliverables(tasks):
            if os.path.isabs(name):  # it was sent from outside the workspace, such as from the temporary folder
                place = Path("sent", name.removeprefix(str(workspace.temp)).lstrip("/"))
            else:
                place = Path("files", name)
            try:
                wanted[out / session.row.id / place] = workspace.file(name)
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
            if isinstance(content, bytes):
                draft.write_bytes(content)
            else:
                shutil.copy(content, draft)


def _holds(target: Path, content: Content) -> bool:
    if not target.is_file():
        return False
    if isinstance(content, bytes):
        return target.read_bytes() == content
    return filecmp.cmp(target, content, shallow=False)
