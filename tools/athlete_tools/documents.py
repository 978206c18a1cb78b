"""The document tools. They are thin: the readers and writers run in the worker."""

import asyncio
import io
from pathlib import Path

from athlete.agent.registry import Context, Effect, tool
from athlete.errors import ToolError
from athlete.workspace.paths import Workspace, save
from athlete_tools import worker
from athlete_tools.paging import page_of
from athlete_tools.reading import formats


def is_document(real: Path) -> bool:
    return real.suffix.lower() in formats.READERS and real.suffix.lower() not in formats.PLAIN


async def read(ctx: Context, real: Path, start_line: int = 0, end_line: int = 0) -> str:
    markdown = await worker.call("reading.formats:read", real)
    return page_of(io.StringIO(markdown), ctx.workspace.name(real), start_line, end_line)


async def _open(workspace: Workspace, real: Path) -> str:
    await worker.call("reading.formats:check", real)
    return ""


@tool(Effect.READ, skill="reports")
async def read_docx(ctx: Context, path: str) -> str:
    """Read a Word file as Markdown, with its tables, notes and comments."""
    return await read(ctx, ctx.workspace.file(path))


@tool(Effect.WRITE, skill="reports")
async def write_docx(ctx: Context, path: str, content: str) -> str:
    """Write a Word file from Markdown: headings, lists, tables, links, and images from the workspace."""
    if not path.lower().endswith(".docx"):
        raise ToolError(f"{path} must end in .docx.")
    data = await worker.call("writing.word:write", content, ctx.workspace.file)
    await asyncio.to_thread(save, ctx.workspace.writable(path), data)
    return f"Wrote {path}."


@tool(Effect.READ, skill="spreadsheets")
async def read_spreadsheet(ctx: Context, path: str, sheet: str | None = None, range: str | None = None) -> str:
    """Read every sheet of an xlsx, xls, ods, csv or tsv file, with exact column totals.
    `sheet` picks one by name, and `range` a part of it, such as A100:F200."""
    return str(await worker.call("reading.formats:read_sheets", ctx.workspace.file(path), sheet, range))


TOOLS = (read_docx, write_docx, read_spreadsheet)
OPENERS = dict.fromkeys(formats.CHECKERS, _open)
