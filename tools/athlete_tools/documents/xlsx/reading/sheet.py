"""A sheet as every format gives it, and the text of its cells."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Context, Decimal
from math import isfinite
from typing import NamedTuple


class Percent(float):
    """A fraction that the sheet shows as a percentage."""


Cell = str | int | float | date | time | timedelta | None
Grid = dict[int, list[Cell]]
"""Cells from column A on, by row number. Rows may be missing or short."""

# Wide enough to add any two floats without rounding.
EXACT = Context(prec=700)
_CONTROL = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f]")


class Row(NamedTuple):
    number: int
    cells: Sequence[Cell]


@dataclass(frozen=True)
class Sheet:
    """A sheet without its empty rows and columns. Each row has one cell for each of `columns`."""

    name: str
    rows: Sequence[Row] = ()
    columns: Sequence[int] = ()
    hidden: bool = False
    notes: Sequence[str] = ()


def compact(grid: Grid) -> tuple[list[Row], list[int]]:
    """Drop a grid's empty rows and columns, and return the rows and the numbers of the columns that are left."""
    used: set[int] = set()
    gapless = 0  # the first so many columns are known to be in use, so a row no longer than that adds nothing
    for cells in grid.values():
        if len(cells) > gapless:
            used.update(index for index, cell in enumerate(cells) if cell is not None)
            if used and max(used) == len(used) - 1:
                gapless = len(used)
    kept = sorted(used)
    rows = []
    for number, cells in sorted(grid.items()):
        if cells.count(None) == len(cells):
            continue
        if len(cells) == gapless == len(kept):
            rows.append(Row(number, cells))
        else:
            rows.append(Row(number, [cells[index] if index < len(cells) else None for index in kept]))
    return rows, [index + 1 for index in kept]


def exact(number: float) -> Decimal:
    """Return the decimal that a stored number stands for, without the noise of binary arithmetic."""
    if isinstance(number, int) or (number.is_integer() and abs(number) <= 2**53):
        return Decimal(int(number))
    digits = repr(number)
    if len(digits) > 16:
        # A subtraction leaves its noise higher up than the 15 digits that spreadsheets keep: 0.0999999999999943.
        rounded = f"{number:.12g}"
        digits = rounded if len(rounded) < 10 and "e" not in rounded else f"{number:.15g}"
    return Decimal(digits)


def plain(number: Decimal) -> str:
    """Format a number without trailing zeros, and without an exponent unless it is very large or small."""
    number = number.normalize(EXACT) if number else Decimal(0)
    return f"{number:f}" if abs(number.adjusted()) < 30 else f"{number:e}"


def text_of(cell: Cell) -> str:
    """Format a cell's value as text."""
    match cell:
        case None:
            return ""
        case str():
            return _CONTROL.sub("", cell)
        case bool():
            return str(cell).upper()
        case Percent():
            return plain(exact(cell).scaleb(2)) + "%"
        case int() | float():
            return plain(exact(cell)) if isfinite(cell) else str(cell)
        case datetime() | time():
            return str(cell).removesuffix("000").removesuffix(" 00:00:00")
        case timedelta():
            minutes, seconds = divmod(abs(cell), timedelta(minutes=1))
            clock = f"{minutes // 60}:{minutes % 60:02}:{seconds.total_seconds():06.3f}".removesuffix(".000")
            return "-" + clock if cell < timedelta(0) else clock
        case date():
            return cell.isoformat()


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 row" or "2 rows"."""
    return f"{count} {noun}{'' if count == 1 else 's'}"


def clipped(text: str, length: int) -> str:
    """Cut text to `length` characters, and mark the cut with an ellipsis."""
    return text if len(text) <= length else text[:length] + "…"
