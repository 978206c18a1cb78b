"""Reads the columns of a table as numbers, with one decimal mark for each column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from athlete_tools.documents.xlsx.reading.numbers import CURRENCY, WrittenNumber, parse_number
from athlete_tools.documents.xlsx.reading.sheet import Cell, Row

MOST_UNITS = 6


@dataclass(frozen=True)
class Column:
    """A column of numbers. The dictionaries are keyed by position in `cells`."""

    index: int
    cells: Sequence[Cell]
    values: list[Decimal | None]
    units: dict[int, str]
    alternatives: dict[int, Decimal]
    """What an ambiguous number such as 1.234 is worth with the other decimal mark."""
    decimal_comma: bool


def numeric_columns(rows: Sequence[Row]) -> list[Column]:
    """Find the columns that hold numbers, and parse them."""
    found = []
    in_table: set[str] = set()
    for index in range(len(rows[0].cells)):
        cells = [row.cells[index] for row in rows]
        if parsed := _parse_numbers(cells):
            marks = _decimal_marks(cells, parsed)
            in_table |= marks
            found.append((index, cells, parsed, marks))
    columns = [_column(index, cells, parsed, marks, in_table) for index, cells, parsed, marks in found]
    return [column for column in columns if len(set(column.units.values())) <= MOST_UNITS]


def _parse_numbers(cells: Sequence[Cell]) -> list[Decimal | WrittenNumber | None]:
    """The number in each cell, or nothing for a column of text in which a few cells happen to be digits."""
    parse = lru_cache(1000, typed=True)(parse_number)
    parsed = list(map(parse, cells))
    numbers = sum(each is not None for each in parsed)
    return parsed if numbers and numbers * 3 >= len(cells) - cells.count(None) else []


def _decimal_marks(cells: Sequence[Cell], parsed: list[Decimal | WrittenNumber | None]) -> set[str]:
    """Return the decimal marks that some cell proves, because it can be read in no other way."""
    marks = set()
    for cell, each in zip(cells, parsed, strict=True):
        if isinstance(each, WrittenNumber):
            if each.with_point is None or each.with_comma is None:
                marks.add("," if each.with_point is None else ".")
        elif each is not None and isinstance(cell, str) and "." in cell:
            marks.add(".")
    return marks


def _column(
    index: int, cells: Sequence[Cell], parsed: list[Decimal | WrittenNumber | None], marks: set[str], in_table: set[str]
) -> Column:
    decimal_comma = (marks or in_table) == {","}
    values = [None if isinstance(each, WrittenNumber) else each for each in parsed]
    units = {}
    alternatives = {}
    for position, each in enumerate(parsed):
        if isinstance(each, WrittenNumber):
            first, second = (each.with_comma, each.with_point) if decimal_comma else (each.with_point, each.with_comma)
            values[position] = second if first is None else first
            if each.unit:
                units[position] = each.unit
            if len(marks) != 1 and second is not None and second != values[position]:
                alternatives[position] = second
    # Accountants put the currency sign on the first and last rows only.
    named = list(set(units.values()))
    if len(named) == 1 and re.fullmatch(CURRENCY, named[0]):
        units = dict.fromkeys(range(len(cells)), named[0])
    return Column(index, cells, values, units, alternatives, "," in marks)
