"""The tools that read, write and edit documents. They are thin: the readers and writers run in the worker."""

import asyncio
from collections.abc import Iterable
from itertools import chain
from typing import Literal

from athlete.agent.registry import Context, Effect, tool
from athlete.errors import ToolError
from athlete.workspace.paths import save
from athlete_tools import worker
from athlete_tools.documents import reader
from athlete_tools.documents.xlsx.writing.arguments import Chart, Given, Rows


async def _write(ctx: Context, path: str, suffix: str, content: str) -> str:
    """Write Markdown as a document, with the writer in the folder that is named after `suffix`."""
    if not path.lower().endswith(suffix):
        raise ToolError(f"{path} must end in {suffix}.")
    data = await worker.call(f"documents{suffix}.writing:write", content, ctx.workspace.file)
    await asyncio.to_thread(save, ctx.workspace.writable(path), data)
    return f"Wrote {path}."


async def _save(ctx: Context, path: str, function: str, *arguments: object) -> str:
    """Run a writer that returns a file's bytes and a report, and save the file."""
    real = ctx.workspace.writable(path)
    data, report = await worker.call(function, real, *arguments)
    await asyncio.to_thread(save, real, data)
    return f"Saved {path}. {report}".strip()


def _kept_as_text(cells: Iterable[Given]) -> str:
    """Warn of cells that look like formulas but stay text.

    Models often give a formula as a bare string, and would deliver it so.
    """
    if found := [cell for cell in cells if isinstance(cell, str) and cell.startswith("=")]:
        return f' {len(found)} cell(s) such as {found[0][:40]!r} stay text. A formula is given as {{"formula": "=…"}}.'
    return ""


@tool(Effect.READ, skill="reports", reads="path")
async def read_docx(ctx: Context, path: str) -> str:
    """Read a Word file as Markdown, with its tables, notes and comments."""
    return await reader.read(ctx, ctx.workspace.file(path))


@tool(Effect.WRITE, skill="reports", writes="path")
async def write_docx(ctx: Context, path: str, content: str) -> str:
    """Write a Word file from Markdown: headings, lists, tables, links, and images from the workspace."""
    return await _write(ctx, path, ".docx", content)


@tool(Effect.WRITE, skill="reports", writes="path")
async def write_pdf(ctx: Context, path: str, content: str) -> str:
    """Write a PDF from Markdown, as write_docx does."""
    return await _write(ctx, path, ".pdf", content)


@tool(Effect.WRITE, skill="reports", writes="path")
async def write_pptx(ctx: Context, path: str, content: str) -> str:
    """Write slides from Markdown. A `#` heading makes the title slide; each other heading or `---` starts a slide."""
    return await _write(ctx, path, ".pptx", content)


@tool(Effect.READ, skill="spreadsheets", reads="path")
async def read_spreadsheet(ctx: Context, path: str, sheet: str | None = None, range: str | None = None) -> str:
    """Read every sheet of an xlsx, xls, ods, csv or tsv file, with exact column totals.
    `sheet` picks one by name, and `range` a part of it, such as A100:F200."""
    real = ctx.workspace.file(path)
    return reader.as_data(ctx, real, await worker.call("documents.formats:read_sheets", real, sheet, range))


@tool(Effect.WRITE, skill="spreadsheets", writes="path")
async def write_spreadsheet(ctx: Context, path: str, sheets: dict[str, Rows], charts: list[Chart] | None = None) -> str:
    """Write an .xlsx or .csv file. `sheets` maps each name to its rows; the first is the header.
    Give numbers as numbers and dates as ISO text. Other strings stay text, even after `=`: a formula is
    {"formula": "=SUM(B2:B9)"}, and a number format {"value": 0.25, "format": "0.0%"}.
    A chart plots the columns headed `y` against the one headed `x`, down to `last_row` (leave totals out)."""
    saved = await _save(ctx, path, "documents.xlsx.writing.workbook:write", sheets, charts or [])
    return saved + _kept_as_text(cell for rows in sheets.values() for row in rows for cell in row)


@tool(Effect.WRITE, skill="spreadsheets", writes="path")
async def edit_spreadsheet(
    ctx: Context,
    path: str,
    sheet: str | None = None,
    cells: dict[str, Given] | None = None,
    append_rows: Rows | None = None,
    new_sheet: bool = False,
) -> str:
    """Change an .xlsx or .xlsm file, keep all else, and recalculate. `cells` maps addresses such as B2 to cells as in
    write_spreadsheet; "" clears one. `append_rows` go under the last row. `new_sheet` adds `sheet` first."""
    ctx.workspace.file(path)
    cells = cells or {}
    rows = append_rows or []
    saved = await _save(ctx, path, "documents.xlsx.writing.editing:edit", sheet, cells, rows, new_sheet)
    return saved + _kept_as_text(chain(cells.values(), *rows))


@tool(Effect.WRITE, skill="reports", writes="path")
async def edit_docx(
    ctx: Context,
    path: str,
    action: Literal["replace_text", "add_section", "replace_section", "append_to_section", "append"],
    heading: str = "",
    content: str | None = None,
    old_string: str = "",
    new_string: str | None = None,
    after: str = "",
) -> str:
    """Change a Word file and keep all else. replace_text turns every `old_string` into `new_string` (plain text within
    a paragraph). The other actions take Markdown `content`: replace_section and append_to_section under `heading`,
    subsections included; add_section under a new `heading`, last or `after` a section; append at the end."""
    ctx.workspace.file(path)
    if action == "replace_text":
        return await _save(ctx, path, "documents.docx.writing.editing:replace_text", old_string, new_string)
    return await _save(
        ctx, path, "documents.docx.writing.editing:edit", action, heading, content, after, ctx.workspace.file
    )


TOOLS = (read_docx, write_docx, write_pdf, write_pptx, read_spreadsheet, write_spreadsheet, edit_spreadsheet, edit_docx)
