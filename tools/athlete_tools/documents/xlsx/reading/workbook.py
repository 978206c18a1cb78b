"""Loads the sheets of xlsx, xlsm, xlsb, xls and ods files."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from python_calamine import (
    CalamineError,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetMetadata,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from athlete.errors import ToolError
from athlete_tools.documents.xlsx.reading.markup import Markup, markups
from athlete_tools.documents.xlsx.reading.sheet import Cell, Grid, Sheet, compact


def load(path: Path, name: str | None) -> list[Sheet]:
    """Load every sheet of a workbook, or the named one."""
    try:
        with _open(path) as book:
            entries = _choose(book.sheets_metadata, name)
            sources = markups(path, [entry.name for entry in entries])
            return [_sheet(path, book, entry, markup) for entry, markup in zip(entries, sources, strict=True)]
    except PasswordError:
        raise ToolError(f"{path.name} needs a password. Ask for a copy that is saved without one.") from None
    except CalamineError as error:
        if "Cell limit" not in str(error):
            raise
        raise ToolError(
            f"{path.name} has a sheet whose cells lie too far apart to load, most likely a stray cell far from "
            "the table. Delete that cell, or convert the file to xlsx and read that."
        ) from None


def _open(path: Path) -> CalamineWorkbook:
    """Open a workbook by its content, as its name may be wrong.

    Failing that, open it by name, which alone tells why a file does not open.
    """
    try:
        with path.open("rb") as file:
            return CalamineWorkbook.from_filelike(file)
    except CalamineError:
        return CalamineWorkbook.from_path(path)


def _choose(entries: list[SheetMetadata], name: str | None) -> list[SheetMetadata]:
    if not name:
        return entries
    alike = [entry for entry in entries if entry.name.strip().casefold() == name.strip().casefold()]
    if not alike:
        names = ", ".join(repr(entry.name) for entry in entries)
        raise ToolError(f"There is no sheet {name!r}. Choose one of: {names}.")
    return [entry for entry in alike if entry.name == name] or alike


def _sheet(path: Path, book: CalamineWorkbook, entry: SheetMetadata, markup: Markup | None) -> Sheet:
    hidden = entry.visible != SheetVisibleEnum.Visible
    if entry.typ != SheetTypeEnum.WorkSheet:
        kind = "chart" if entry.typ == SheetTypeEnum.ChartSheet else "macro or dialog"
        return Sheet(entry.name, hidden=hidden, notes=[f"It is a {kind} sheet."])
    grid = _scattered(path, entry.name) if markup and markup.is_scattered() else _dense(book, entry.name)
    notes = markup.restore(grid) if markup else []
    return Sheet(entry.name, *compact(grid), hidden, notes)


def _dense(book: CalamineWorkbook, name: str) -> Grid:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    if sheet.start is None:
        return {}
    margin: list[Cell] = [None] * sheet.start[1]
    grid = _grid(sheet.iter_rows(preserve_errors=True, empty_as_none=True))
    return {number: margin + cells for number, cells in grid.items()} if margin else grid


def _scattered(path: Path, name: str) -> Grid:
    """Load a sheet whose cells lie far apart.

    calamine fills the whole rectangle around the cells. openpyxl is slower, but passes over the gaps.
    """
    import openpyxl

    with path.open("rb") as file, closing(openpyxl.load_workbook(file, read_only=True, data_only=True)) as book:
        sheet: Any = book[name]
        sheet.reset_dimensions()
        return _grid(sheet.values)


def _cell(value: Any) -> Any:
    if type(value) is str:
        return value.strip() or None
    return value.value if type(value) is CellError else value


def _grid(rows: Iterable[Any]) -> Grid:
    return {
        number: [_cell(cell) for cell in cells]
        for number, cells in enumerate(rows, 1)
        if cells.count(None) < len(cells)
    }
