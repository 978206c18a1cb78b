"""A new workbook, or a CSV file."""

import csv
import functools
import io
import re
from datetime import datetime
from itertools import zip_longest
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook
from xlsxwriter import Workbook

from athlete.errors import ToolError
from athlete_tools.documents.xlsx.writing import charts, formulas
from athlete_tools.documents.xlsx.writing.arguments import Chart, Formatted, Given, Rows
from athlete_tools.documents.xlsx.writing.cells import (
    WIDEST,
    Cell,
    cell_width,
    check_names,
    check_size,
    is_number,
    number_format,
    to_cell,
    width,
)

Columns = list[list[Cell]]

_HEADER = {"bold": True, "bg_color": "#E6ECF4", "bottom": 1, "bottom_color": "#8496B0"}
_LEFT = {"align": "left", "indent": 1}  # Clear of the numbers in the column before.
_RIGHT = {"align": "right", "indent": 2}  # A heading, clear of its filter button.
_PORTRAIT = 85  # Letters across an upright page.
_LETTER = 7  # Pixels.
_FORMULA_START = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[-+][\d.,]*%?")


def write(path: Path, sheets: dict[str, Rows], wanted: list[Chart]) -> tuple[bytes, str]:
    """Build an .xlsx or .csv file. Returns its bytes, and a report for the model."""
    if not any(row for rows in sheets.values() for row in rows):
        raise ToolError('There are no rows. Give sheets such as {"Sales": [["Month", "Total"], ["May", 12]]}.')
    if path.suffix.lower() == ".csv":
        if len(sheets) > 1 or wanted:
            raise ToolError("A .csv file holds one sheet and no charts. Write an .xlsx file.")
        return _csv(*sheets.values()), ""
    if path.suffix.lower() != ".xlsx":
        raise ToolError(f"{path.name} must end in .xlsx or .csv.")
    check_names(sheets)
    book = {name: _columns(rows) for name, rows in sheets.items()}
    draft = _xlsx(book, wanted)
    if not any(cell.formula for columns in book.values() for column in columns for cell in column):
        return draft, ""
    calculated, report = formulas.calculate(draft)
    if calculated:  # Drawn again, as widths, formats and charts depend on the results.
        _take_results(book, calculated)
        calculated, report = formulas.calculate(_xlsx(book, wanted))
    return calculated or draft, report


def _columns(rows: Rows) -> Columns:
    check_size(len(rows), max(map(len, rows), default=0))
    return [list(map(to_cell, column)) for column in zip_longest(*rows)]


def _take_results(book: dict[str, Columns], calculated: bytes) -> None:
    results = CalamineWorkbook.from_filelike(io.BytesIO(calculated))
    for name, columns in book.items():
        rows = results.get_sheet_by_name(name).to_python(skip_empty_area=False)
        for column, values in zip(columns, zip(*rows, strict=True), strict=False):
            for row, (cell, value) in enumerate(zip(column, values, strict=False)):
                if cell.formula and isinstance(value, str | int | float):
                    column[row] = cell._replace(value=value)


def _xlsx(book: dict[str, Columns], wanted: list[Chart]) -> bytes:
    file = io.BytesIO()
    workbook = Workbook(file, {"in_memory": True})
    printed = {}
    for name, columns in book.items():
        sheet = workbook.add_worksheet(name)
        if columns:
            printed[name] = _fill(workbook, sheet, columns)
    charts.draw(workbook, book, wanted, printed)
    workbook.close()
    return file.getvalue()


def _fill(workbook: Any, sheet: Any, columns: Columns) -> float:
    """Write and format a sheet's columns, and return how many pixels of them go across one printed page."""

    @functools.cache
    def style(code: str, wraps: bool, text: bool) -> Any:
        look = {"num_format": code or "General", "text_wrap": wraps, "valign": "top"}
        return workbook.add_format(look | (_LEFT if text else {}))

    across = 0
    for index, column in enumerate(columns):
        header, *body = column
        code = number_format(body)
        room = width(column, code)
        across += room
        sheet.set_column(index, index, room)
        side = _RIGHT if 2 * sum(map(is_number, body)) > len(body) else _LEFT
        look = {"num_format": header.format or header.natural or "General", "text_wrap": _wraps(header)}
        _put(sheet, 0, index, header, workbook.add_format(_HEADER | side | look))
        for row, cell in enumerate(body, 1):
            if cell.value is not None or cell.formula or cell.format:
                shown = cell.format or (code if is_number(cell) else "") or cell.natural
                _put(sheet, row, index, cell, style(shown, _wraps(cell), isinstance(cell.value, str | datetime)))
    sheet.freeze_panes(1, 0)
    sheet.autofilter(0, 0, len(columns[0]) - 1, len(columns) - 1)
    sheet.repeat_rows(0)
    sheet.set_paper(9)  # A4
    pages = 1 + across // (3 * _PORTRAIT)
    sheet.fit_to_pages(pages, 0)
    if across > _PORTRAIT:
        sheet.set_landscape()
    return _LETTER * across / pages


def _wraps(cell: Cell) -> bool:
    return isinstance(cell.value, str) and ("\n" in cell.value or cell_width(cell) > WIDEST - 4)


def _put(sheet: Any, row: int, column: int, cell: Cell, style: Any) -> None:
    if cell.formula:
        result = "" if cell.value is None else cell.value  # XlsxWriter would store 0.
        if formulas.is_array(cell.formula):
            sheet.write_dynamic_array_formula(row, column, row, column, cell.formula, style, result)
        else:
            sheet.write_formula(row, column, cell.formula, style, result)
    elif isinstance(cell.value, str):
        if cell.value.startswith("<r>") and cell.value.endswith("</r>"):  # XlsxWriter would take it for markup.
            sheet.write_rich_string(row, column, cell.value[0], cell.value[1], cell.value[2:], style)
        else:
            sheet.write_string(row, column, cell.value, style)
    elif isinstance(cell.value, datetime):
        sheet.write_datetime(row, column, cell.value, style)
    else:
        sheet.write(row, column, cell.value, style)


def _csv(rows: Rows) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_field, row) for row in rows)
    return text.getvalue().encode("utf-8-sig")


def _field(given: Given) -> object:
    """Convert a cell for CSV. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if isinstance(given, Formatted):
        if given.formula:
            raise ToolError("A .csv file holds no formulas. Give their values, or write an .xlsx file.")
        return _field(given.value)
    if isinstance(given, str) and _FORMULA_START.match(given) and not _SIGNED_NUMBER.fullmatch(given):
        return f"'{given}"
    return str(given).upper() if isinstance(given, bool) else given
