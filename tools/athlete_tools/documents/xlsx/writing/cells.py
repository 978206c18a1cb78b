"""What a given cell means, how it is best shown, and what Excel allows."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from decimal import Decimal
from typing import NamedTuple

from athlete.errors import ToolError
from athlete_tools.documents.markdown.characters import breadth
from athlete_tools.documents.xlsx.writing import formulas
from athlete_tools.documents.xlsx.writing.arguments import Formatted, Given

MOST_ROWS = 1_048_576
MOST_COLUMNS = 16_384
WIDEST = 60
_LONGEST_TEXT = 32_767
_EXACT = 10**15  # Excel keeps 15 digits.
_MOST_DECIMALS = 4
_DATE = re.compile(r"(?:19(?!00)|[2-9]\d)\d\d-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?)?", re.ASCII)
_DATE_FORMATS = {10: "yyyy-mm-dd", 16: "yyyy-mm-dd hh:mm"}
_SHEET_NAME = re.compile(r"(?!')[^\[\]:*?/\\\x00-\x1f]{1,31}(?<!')")


class Cell(NamedTuple):
    """A cell to be written."""

    value: str | float | bool | datetime | None = None
    """Of a formula, its result once that is known."""
    formula: str = ""
    format: str = ""
    """The number format that was asked for."""
    natural: str = ""
    """The number format that the value needs if it has no other."""


def to_cell(given: Given) -> Cell:
    """Convert a cell as the model gave it. ISO dates become dates, and integers too long for Excel become text."""
    value, code = (given.value, given.format) if isinstance(given, Formatted) else (given, "")
    if isinstance(given, Formatted) and given.formula:
        return Cell(None, formulas.stored(given.formula), code)
    if isinstance(value, int) and abs(value) >= _EXACT:
        value = str(value)
    if isinstance(value, str):
        if len(value) > _LONGEST_TEXT:
            raise ToolError(f"The cell {value[:30]!r}… has over {_LONGEST_TEXT:,} characters. Split it.")
        if code != "@" and _DATE.fullmatch(value):
            with contextlib.suppress(ValueError):
                natural = _DATE_FORMATS.get(len(value), "yyyy-mm-dd hh:mm:ss")
                return Cell(datetime.fromisoformat(value), "", code, natural)
        return Cell(value or None, "", code, "@" if value.isdigit() else "")
    return Cell(value, "", code, "0" if isinstance(value, int) and abs(value) >= 10**11 else "")


def is_number(cell: Cell) -> bool:
    return type(cell.value) in (int, float)


def number_format(column: Sequence[Cell]) -> str:
    """Choose one format for the column's plain numbers, so that their digits line up."""
    numbers = [Decimal(f"{cell.value:.15g}") for cell in column if is_number(cell) and not cell.format]
    decimals = max((-int(number.as_tuple().exponent) for number in numbers), default=0)
    if decimals > _MOST_DECIMALS:
        if any(0 < abs(number) < 0.01 for number in numbers):
            return ""
        decimals = 2 if all(abs(number) >= 1 for number in numbers if number) else _MOST_DECIMALS
    if decimals > 0:
        return "#,##0." + "0" * decimals
    # Years, postcodes and ids take no separators. They are small, or all equally long.
    lengths = {number.adjusted() + 1 for number in numbers}
    return "#,##0" if len(lengths) > 1 and max(lengths) > 4 else ""


def cell_width(cell: Cell, code: str = "") -> int:
    """Estimate how many letters wide a cell is on one line, erring on the wide side."""
    code = cell.format or cell.natural or code
    match cell.value:
        case str(text):
            return max(map(breadth, text.split("\n")))
        case datetime():
            spelled_out = "mmmm" in code or "dddd" in code
            return cell_width(Cell(code)) + (5 if spelled_out else 0)
        case bool():
            return 5
        case None:
            return 12 if cell.formula else 0
        case number:
            if not code:
                return 9
            shown = number * 100 if "%" in code else number
            signs = code.partition(";")[0].lstrip("#,0")
            return len(f"{shown:,.0f}") + cell_width(Cell(signs))


def width(column: Sequence[Cell], code: str = "") -> int:
    """Choose a column's width in letters. Its first cell is the header, which is bold and has a filter button."""
    return min(WIDEST, max(9, cell_width(column[0]) + 5, *(cell_width(cell, code) + 4 for cell in column)))


def check_size(rows: int, columns: int) -> None:
    """Raise ToolError if a sheet of this size is too large for Excel."""
    if rows > MOST_ROWS or columns > MOST_COLUMNS:
        raise ToolError(f"A sheet holds at most {MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns. Split the data.")


def check_names(names: Iterable[str]) -> None:
    """Raise ToolError for a sheet name that Excel does not allow, or that is used twice."""
    taken = {"history"}  # Excel keeps this one for itself.
    for name in names:
        if not _SHEET_NAME.fullmatch(name) or not name.strip():
            raise ToolError(
                f"{name!r} cannot name a sheet. Use 1 to 31 characters, none of [ ] : * ? / \\, and no ' at either end."
            )
        if name.lower() in taken:
            raise ToolError(f"The sheet name {name!r} is taken, in upper or lower case. Choose another.")
        taken.add(name.lower())
