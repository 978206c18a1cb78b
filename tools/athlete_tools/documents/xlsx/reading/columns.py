"""Reads the columns of a table as numbers, with one decimal mark for each column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import lru_cache

from athlete_tools.documents.xlsx.reading.numbers import CURRENCY, Written, figure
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
        if figures := _figures(cells):
            marks = _decimal_marks(cells, figures)
            in_table |= marks
            found.append((index, cells, figures, marks))
    columns = [_column(index, cells, figures, marks, in_table) for index, cells, figures, marks in found]
    return [column for column in columns if len(set(column.units.values())) <= MOST_UNITS]


def _figures(cells: Sequence[Cell]) -> list[Decimal | Written | None]:
    """The number in each cell, or nothing for a column of text in which a few cells happen to be digits."""
    cached_figure = lru_cache(1000, typed=True)(figure)
    figures = list(map(cached_figure, cells))
    numbers = sum(each is not None for each in figures)
    return figures if numbers and numbers * 3 >= len(cells) - cells.count(None) else []


def _decimal_marks(cells: Sequence[Cell], figures: list[Decimal | Written | None]) -> set[str]:
    """Return the decimal marks that some cell proves, because it can be read in no other way."""
    marks = set()
    for cell, each in zip(cells, figures, strict=True):
        if isinstance(each, Written):
            if each.with_point is None or each.with_comma is None:
                marks.add("," if each.with_point is None else ".")
        elif each is not None and isinstance(cell, str) and "." in cell:
            marks.add(".")
    return marks


def _column(
    index: int, cells: Sequence[Cell], figures: list[Decimal | Written | None], marks: set[str], in_table: set[str]
) -> Column:
    decimal_comma = (marks or in_table) == {","}
    values = [None if isinstance(each, Written) else each for each in figures]
    units = {}
    alternatives = {}
    for position, each in enumerate(figures):
        if isinstance(each, Written):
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
