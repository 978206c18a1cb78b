"""The file tools."""

import asyncio
import itertools
from collections.abc import Mapping
from pathlib import Path

from athlete.agent.registry import Context, Effect, tool
from athlete.errors import ToolError
from athlete.workspace.paths import save
from athlete.workspace.tree import walk
from athlete_tools import worker
from athlete_tools.documents import formats, reader
from athlete_tools.files import patching
from athlete_tools.files.text import TextFile
from athlete_tools.paging import page
from athlete_tools.voice.transcriber import AUDIO

MOST_LISTED = 300
SEARCH_SECONDS = 60


@tool(Effect.READ, reads="path")
async def read_file(ctx: Context, path: str, start_line: int = 0, end_line: int = 0) -> str:
    """Read a text file, or a document, spreadsheet, image or audio as Markdown. Give lines only to read a part."""
    real = ctx.workspace.file(path)
    if real.suffix.lower() in AUDIO:
        transcript = await ctx.transcriber.transcribe(real)
        return reader.as_data(ctx, real, await asyncio.to_thread(reader.first_page, ctx, transcript))
    if formats.is_document(real):
        return await reader.read(ctx, real, start_line, end_line)
    return reader.as_data(ctx, real, await asyncio.to_thread(page, real, path, start_line, end_line))


def _written(ctx: Context, path: str, content: str) -> dict[Path, bytes]:
    real = ctx.workspace.writable(path)
    if real.is_dir():
        raise ToolError(f"{path} is a folder. Give a file's name.")
    return {real: content.encode()}


def _edited(ctx: Context, path: str, old_string: str, new_string: str, replace_all: bool) -> dict[Path, bytes]:
    real = ctx.workspace.file(path)
    file = TextFile.read(real, path)
    old = old_string if old_string in file.text else file.as_stored(old_string)
    count = file.text.count(old) if old else 0
    if not count:
        raise ToolError(f"old_string does not occur in {path}. Read the file, and copy the text with its white space.")
    if count > 1 and not replace_all:
        raise ToolError(f"old_string occurs {count} times in {path}. Add the lines around it, or set replace_all.")
    return {real: file.encode(file.text.replace(old, file.as_stored(new_string)))}


def _patched(ctx: Context, patch: str) -> dict[Path, bytes | None]:
    return patching.outcome(ctx.workspace, patch)


def _save_all(ctx: Context, outcome: Mapping[Path, bytes | None]) -> str:
    """Save each file, or delete it if its content is None, and say what was done."""
    lines = []
    # Nothing is deleted before all is saved.
    for real, data in sorted(outcome.items(), key=lambda each: each[1] is None):
        if data is None:
            real.unlink(missing_ok=True)
            lines.append(f"Deleted {ctx.workspace.name(real)}.")
        else:
            save(real, data)
            lines.append(f"Wrote {len(data):,} bytes to {ctx.workspace.name(real)}.")
    return "\n".join(lines)


@tool(Effect.WRITE, writes="path", preview=_written)
def write_file(ctx: Context, path: str, content: str) -> str:
    """Create or replace a text file, and its folders. For docx, xlsx, pptx and pdf, load a skill."""
    return _save_all(ctx, _written(ctx, path, content))


@tool(Effect.WRITE, writes="path", preview=_edited)
def edit_file(ctx: Context, path: str, old_string: str, new_string: str, replace_all: bool = False) -> str:
    """Replace text in a file. `old_string` must match exactly, and occur once unless `replace_all` is set."""
    return _save_all(ctx, _edited(ctx, path, old_string, new_string, replace_all))


@tool(Effect.WRITE, preview=_patched)
def apply_patch(ctx: Context, patch: str) -> str:
    """Apply a unified diff to one or more files, whole or not at all. /dev/null as a side creates or deletes."""
    return _save_all(ctx, _patched(ctx, patch))


@tool(Effect.READ, reads="path")
def list_files(ctx: Context, path: str = ".") -> str:
    """List the files below a folder, with their sizes in bytes."""
    folder = ctx.workspace.readable(path)
    if not folder.is_dir():
        raise ToolError(f"There is no folder {path}.")
    found = list(itertools.islice(walk(ctx.workspace, folder), MOST_LISTED + 1))
    lines = sorted(f"{name} {entry.stat(follow_symlinks=False).st_size}" for name, entry in found[:MOST_LISTED])
    if len(found) > MOST_LISTED:
        folders = ", ".join(sorted(child.name for child in folder.iterdir() if child.is_dir())[:MOST_LISTED])
        lines.append(f"[There are more files. Use search_files, or list one of these folders: {folders or 'none'}]")
    return "\n".join(lines) or f"{path} holds no files."


@tool(Effect.READ, reads="path")
async def search_files(ctx: Context, pattern: str, path: str = ".", glob: str = "") -> str:
    """Find the lines of text files that match a Python regular expression. `glob` narrows the files, as in *.py."""
    where = ctx.workspace.readable(path)
    if not where.exists():
        raise ToolError(f"There is no file or folder {path}.")
    return str(await worker.call("files.search:search", ctx.workspace, where, pattern, glob, seconds=SEARCH_SECONDS))


TOOLS = (read_file, write_file, edit_file, apply_patch, list_files, search_files)
