"""Reads a project's AGENTS.md files, and decides when the model gets each."""

import asyncio
import logging
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from athlete.agent.context import compaction
from athlete.agent.session import Session
from athlete.errors import ToolError
from athlete.journal.events import Event, InstructionsRead, SkillOpened
from athlete.settings.language import say
from athlete.settings.sources import user_file
from athlete.text import open_text, printable
from athlete.workspace.paths import ATTACHMENTS, Workspace
from athlete.workspace.snapshots import Edit

log = logging.getLogger(__name__)

NAMES = ("AGENTS.override.md", "AGENTS.md", "CLAUDE.md")
"""A folder's instructions are in the first of these that is not empty."""
LONGEST = 32_768  # bytes at one time; less where the context is small
INTRO = "The project's instructions. A deeper folder's win over a higher one's, and the user's words over all."
CUT = "\n[The rest of this file is left out for its length.]"


async def begin(session: Session) -> None:
    """Before the first model call, fix what holds for the whole session. A worker gets what its lead got."""
    state, top = session.state, session.root
    if state.stats.model_calls or not session.has_model:
        return
    always = [skill for skill in session.services.skills.values() if skill.always and not session.action]
    events: list[Event] = [SkillOpened(s.name, s.instructions) for s in always if s.name not in state.skills]
    if not state.instructions:
        text = top.state.instructions
        if not (text or top.state.stats.model_calls):  # the lead of a workflow may never have called a model
            found = await asyncio.to_thread(lambda: _texts(top.workspace, _from_the_top(top), _room(session)))
            text = "\n\n".join([f"\n{INTRO}", *found.values()]) if found else ""
        if text:
            events.append(InstructionsRead(text))
    if events:
        await session.record(*events)


async def for_touched_folders(session: Session, path: object, edits: Iterable[Edit]) -> list[Event]:
    """Return an event for the AGENTS.md of each deeper folder that a call has touched, if the model has not had it."""
    names = {edit.path.rpartition("/")[0] for edit in edits if edit.listed} | {path if isinstance(path, str) else ""}
    if not (session.has_model and any(names)):
        return []
    workspace, known = session.workspace, set(session.state.instructed_folders)

    def look() -> dict[Path, str]:
        touched = {folder for name in names for folder in _down_to(workspace, name)}
        return _texts(workspace, sorted(f for f in touched if workspace.name(f) not in known), _room(session))

    found = await asyncio.to_thread(look) if names - {path} else look()  # one path is not worth waking a thread
    return [InstructionsRead(text, printable(workspace.name(folder))) for folder, text in found.items()]


def _room(session: Session) -> int:
    return min(LONGEST, compaction.window(session) // 2)


def _from_the_top(session: Session) -> list[Path]:
    """Return the folder of the owner's settings, and then those from the repository's root down to the workspace.

    Guests and groups get only their workspace, which is part of no repository.
    """
    workspace = session.workspace
    personal = [user_file().parent] if session.rights.owners_tools else []
    folders = [workspace.root, *(() if workspace.in_state_folder else workspace.root.parents)]
    top = next((index for index, folder in enumerate(folders) if (folder / ".git").exists()), 0)
    return [*personal, *folders[top::-1]]


def _down_to(workspace: Workspace, name: str) -> list[Path]:
    """Return the folders between the workspace and a path in it. Attachments are data, whatever their names."""
    try:
        real = workspace.readable(name)
    except ToolError:
        return []
    parts = workspace.name(real if os.path.isdir(real) else real.parent).split("/")
    if parts[0] in ("", ".", ATTACHMENTS):  # the first two are outside the workspace, and its root
        return []
    return [workspace.root.joinpath(*parts[: depth + 1]) for depth in range(len(parts))]


def _texts(workspace: Workspace, folders: Sequence[Path], room: int) -> dict[Path, str]:
    """Return the text for each folder that has one.

    The shortest are served first, so that a long one crowds none out.
    """
    found = {folder: each for folder in folders if (each := _read(workspace, folder, room))}
    texts = {}
    for index, folder in enumerate(sorted(found, key=lambda folder: len(found[folder][1]))):
        file, data = found[folder]
        share = room // (len(found) - index)
        text = data[:share].decode(errors="ignore").strip()
        if len(data) > share:
            log.warning(say("instructions_cut", file=file, size=share))
            text += CUT
        room -= min(share, len(data))
        texts[folder] = printable(f'<instructions file="{workspace.name(file)}">\n{text}\n</instructions>')
    return {folder: texts[folder] for folder in found}


def _read(workspace: Workspace, folder: Path, room: int) -> tuple[Path, bytes] | None:
    """Return a folder's instruction file and its content. A link counts if it leads to Markdown close by."""
    bound = workspace.root if folder.is_relative_to(workspace.root) else folder
    if folder == user_file().parent:  # only the user can write there, and may keep the file among their dotfiles
        bound = Path("/")
    for file in (folder / name for name in NAMES):
        try:
            if not file.is_file():
                continue
            real = workspace.readable(str(file)) if bound == workspace.root else file.resolve()
            if not (real.is_relative_to(bound) and real.suffix == ".md"):
                raise ToolError(say("not_a_file_within", folder=bound))
            with open_text(real) as stream:
                if (text := stream.read(room + 1)).strip():
                    return file, text.encode()
        except (OSError, UnicodeError, ToolError) as error:
            log.warning(say("instructions_skipped", file=file, cause=error))
    return None
