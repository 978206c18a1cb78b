"""The tools that write workbooks, and that change a workbook or a Word file in place."""

import asyncio
from collections.abc import Iterable
from itertools import chain
from typing import Literal

from athlete.agent.registry import Context, Effect, tool
from athlete.workspace.paths import save
from athlete_tools import worker
from athlete_tools.documents.xlsx.writing.arguments import Chart, Given, Rows


async def _save(ctx: Context, path: str, function: str, *arguments: object) -> str:
    real = ctx.workspace.writable(path)
    data, report = await worker.call(function, real, *arguments)
    await asyncio.to_thread(save, real, data)
    return f"Saved {path}. {report}".strip()


def _kept_as_text(cells: Iterable[Given]) -> str:
    """Models often give a formula as a bare string, and would deliver it so."""
    if found := [cell for cell in cells if isinstance(cell, str) and cell.startswith("=")]:
        return f' {len(found)} cell(s) such as {found[0][:40]!r} stay text. A formula is given as {{"formula": "=…"}}.'
    return ""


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
    cells, rows = cells or {}, append_rows or []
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


TOOLS = (write_spreadsheet, edit_spreadsheet, edit_docx)
