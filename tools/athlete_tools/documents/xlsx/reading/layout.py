"""Tells a sheet's title rows from its header, and finds further tables below the first."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from athlete_tools.documents.xlsx.reading.numbers import WrittenNumber, parse_number
from athlete_tools.documents.xlsx.reading.sheet import Row, text_of

HEADER_WITHIN = 30
_YEARS = {str(year) for year in range(1900, 2101)}


@dataclass(frozen=True)
class Table:
    header: Row | None
    rows: Sequence[Row]


def split_titles(rows: Sequence[Row]) -> tuple[Sequence[Row], Table]:
    """Split rows into the titles above the table, and the table with all that is under it."""
    start = _start(rows[:HEADER_WITHIN])
    first = rows[start]
    rest = rows[start + 1 :]
    headed = _is_header(first, rest[0] if rest else first)
    table = Table(first, rest) if headed else Table(None, rows[start:])
    return rows[:start], table


def stacked(table: Table) -> list[Table]:
    """Split a table wherever an empty row and a new header show that another one begins."""
    tables = []
    header = table.header
    start = 0
    rows = table.rows
    gap = None
    for index in range(1, len(rows) - 1):
        row = rows[index]
        if row.number > rows[index - 1].number + 1:
            gap = index
        if gap is None or (_width(row) == 1 and not _numbers(row)):
            continue
        if _heads(row, rows[index + 1]) and not (header and header.cells == row.cells):
            tables.append(Table(header, rows[start:gap]))
            header = row
            start = index + 1
        gap = None
    return [*tables, Table(header, rows[start:])]


def _start(rows: Sequence[Row]) -> int:
    """Find where the table starts: at the first row of several cells, unless a better header follows."""
    start = next((index for index, row in enumerate(rows) if _width(row) > 1), 0)
    mostly_one_column = sum(_width(row) > 1 for row in rows[start:]) * 3 < len(rows) - start
    records_above = any(_numbers(one) & _numbers(other) for one, other in pairwise(rows[:start]))
    if mostly_one_column or records_above:
        start = 0
    for index in range(start + 1, len(rows) - 1):
        above, row, below = rows[index - 1 : index + 2]
        width = _width(row)
        to_beat = _width(rows[start])
        if _is_header(row, below):
            apart = row.number > above.number + 1
            heads = _heads(row, below)
            if width >= 2 * to_beat or (width > to_beat and (apart or heads)) or (width == to_beat and apart and heads):
                start = index
        elif width > 2 or _numbers(row) & _numbers(above):
            break
    return start


def _is_header(row: Row, below: Row) -> bool:
    """Tell whether a row can be a header.

    A header has no numbers, but for years, a count such as `Week 1 2 3`, or a few among its names.
    """
    numbers = sorted(_numbers(row))
    texts = [text_of(row.cells[index]) for index in numbers]
    counts = len(texts) > 2 and _width(row) > len(texts) and texts == [str(n + 1) for n in range(len(texts))]
    return counts or _YEARS.issuperset(texts) or len(_named_numbers(row, below)) > len(numbers)


def _heads(row: Row, below: Row) -> bool:
    """Whether a row puts names over numbers."""
    return _is_header(row, below) and bool(_named_numbers(row, below))


def _named_numbers(row: Row, below: Row) -> set[int]:
    return {index for index in _numbers(below) - _numbers(row) if row.cells[index] is not None}


def _numbers(row: Row) -> set[int]:
    """Return the positions of a row's numbers.

    Those with letters for a unit may be names (1st, 3M, 1月), so do not count.
    """
    return {
        index
        for index, each in enumerate(map(parse_number, row.cells))
        if each is not None and not (isinstance(each, WrittenNumber) and each.unit.isalpha())
    }


def _width(row: Row) -> int:
    return len(row.cells) - row.cells.count(None)
