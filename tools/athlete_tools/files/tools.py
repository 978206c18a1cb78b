"""The file tools."""

import asyncio
import itertools

from athlete.agent.registry import Context, Effect, tool
from athlete.errors import ToolError
from athlete.workspace.paths import save
from athlete.workspace.tree import walk
from athlete_tools import documents, worker
from athlete_tools.files import patching
from athlete_tools.files.text import TextFile
from athlete_tools.paging import page

MOST_LISTED = 300
SEARCH_SECONDS = 60


@tool(Effect.READ)
async def read_file(ctx: Context, path: str, start_line: int = 0, end_line: int = 0) -> str:
    """Read a text file, or a document, spreadsheet or image as Markdown. Lines count from 1."""
    real = ctx.workspace.file(path)
    if documents.is_document(real):
        return await documents.read(ctx, real, start_line, end_line)
    return documents.as_data(ctx, real, await asyncio.to_thread(page, real, path, start_line, end_line))


@tool(Effect.WRITE)
def write_file(ctx: Context, path: str, content: str) -> str:
    """Create or replace a text file, and its folders."""
    real = ctx.workspace.writable(path)
    if real.is_dir():
        raise ToolError(f"{path} is a folder. Give a file's name.")
    save(real, data := content.encode())
    return f"Wrote {len(data):,} bytes to {path}."


@tool(Effect.WRITE)
def edit_file(ctx: Context, path: str, old_string: str, new_string: str, replace_all: bool = False) -> str:
    """Replace text in a file. `old_string` must match exactly, and occur once unless `replace_all` is set."""
    real = ctx.workspace.file(path)
    file = TextFile.read(real, path)
    old, new = old_string if old_string in file.text else file.as_stored(old_string), file.as_stored(new_string)
    count = file.text.count(old) if old else 0
    if not count:
        raise ToolError(f"old_string does not occur in {path}. Read the file, and copy the text with its white space.")
    if count > 1 and not replace_all:
        raise ToolError(f"old_string occurs {count} times in {path}. Add the lines around it, or set replace_all.")
    save(real, file.encode(file.text.replace(old, new)))
    return f"Replaced {count} occurrence(s) in {path}."


@tool(Effect.WRITE)
def apply_patch(ctx: Context, patch: str) -> str:
    """Apply a unified diff to one or more files, whole or not at all. /dev/null as a side creates or deletes."""
    return patching.apply(ctx.workspace, patch)


@tool(Effect.READ)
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


@tool(Effect.READ)
async def search_files(ctx: Context, pattern: str, path: str = ".", glob: str = "") -> str:
    """Find the lines of text files that match a Python regular expression. `glob` narrows the files, as in *.py."""
    where = ctx.workspace.readable(path)
    if not where.exists():
        raise ToolError(f"There is no file or folder {path}.")
    return str(await worker.call("files.search:search", ctx.workspace, where, pattern, glob, seconds=SEARCH_SECONDS))


TOOLS = (read_file, write_file, edit_file, apply_patch, list_files, search_files)
