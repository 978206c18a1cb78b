"""Adds up the columns of a table exactly, and says what it left out or had to assume."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal, localcontext

from athlete_tools.documents.xlsx.reading.columns import Column, numeric_columns
from athlete_tools.documents.xlsx.reading.layout import Table, stacked
from athlete_tools.documents.xlsx.reading.ranges import Range, column_letters
from athlete_tools.documents.xlsx.reading.sheet import EXACT, Row, clipped, counted, plain, text_of
from athlete_tools.documents.xlsx.reading.total_rows import total_rows


@dataclass(frozen=True)
class _Selection:
    """Positions among `rows`: those to add, the table's own totals, and those added that might be totals."""

    rows: Sequence[Row]
    added: list[int]
    certain: list[int]
    possible: list[int]

    def name(self, positions: list[int]) -> str:
        numbers = ", ".join(str(self.rows[position].number) for position in positions[:5])
        more = f" and {len(positions) - 5} more" if len(positions) > 5 else ""
        return f"row{'s' if len(positions) > 1 else ''} {numbers}{more}"


def totals(whole: Table, columns: Sequence[int], wanted: Range) -> list[str]:
    """Describe the sum, minimum and maximum of each column of numbers in the range, with one line for each unit."""
    tables = [table for table in stacked(whole) if table.rows]
    lines: list[str] = []
    with localcontext(EXACT):
        for table in tables:
            numeric = numeric_columns(table.rows)
            selection = _select(table.rows, numeric, wanted)
            names = _names(table, columns)
            part = f" (rows {table.rows[0].number}:{table.rows[-1].number})" if len(tables) > 1 else ""
            for column in numeric:
                if columns[column.index] in wanted.columns:
                    lines += _describe(names[column.index] + part, column, selection)
    return lines


def _select(rows: Sequence[Row], columns: list[Column], wanted: Range) -> _Selection:
    own = total_rows(rows, columns)
    inside = {position for position, row in enumerate(rows) if row.number in wanted.rows}
    certain = inside.intersection(own.certain)
    possible = inside.intersection(own.possible)
    return _Selection(rows, sorted(inside - certain), sorted(certain), sorted(possible))


def _names(table: Table, columns: Sequence[int]) -> list[str]:
    """The headers, with the column's letters where one is missing or used twice."""
    names = [clipped(text_of(cell), 60) for cell in table.header.cells] if table.header else [""] * len(columns)
    uses = Counter(names)
    return [
        name if name and uses[name] == 1 else f"{name} ({column_letters(column)})".lstrip()
        for name, column in zip(names, columns, strict=True)
    ]


def _describe(name: str, column: Column, selection: _Selection) -> Iterator[str]:
    by_unit: dict[str, dict[int, Decimal]] = defaultdict(dict)
    skipped = []
    for position in selection.added:
        if (value := column.values[position]) is not None:
            by_unit[column.units.get(position, "")][position] = value
        elif column.cells[position] is not None:
            skipped.append(position)
    for unit, values in by_unit.items():
        numbers = values.values()
        total = sum(numbers, Decimal(0))
        extremes = f"min {plain(min(numbers))}, max {plain(max(numbers))}"
        parts = [f"sum {plain(total)}, {extremes}, {counted(len(values), 'number')}"]
        if len(by_unit) > 1:
            parts.append(f"only those in {unit}" if unit else "only those without a unit")
        elif unit:
            parts.append(f"in {unit}")
        parts += _notation(column, values, total)
        parts += _own_totals(column, selection, unit, total)
        if skipped:
            example = clipped(text_of(column.cells[skipped[0]]), 30)
            parts.append(
                f'{counted(len(skipped), "cell")} not counted, such as "{example}" ({selection.name(skipped)})'
            )
        yield f"{name}: {'; '.join(parts)}"


def _notation(column: Column, values: dict[int, Decimal], total: Decimal) -> Iterator[str]:
    if column.decimal_comma:
        yield "read with decimal commas"
    if ambiguous := [position for position in column.alternatives if position in values]:
        other = total + sum(column.alternatives[position] - values[position] for position in ambiguous)
        first = ambiguous[0]
        yield (
            f'ambiguous: "{column.cells[first]}" was read as {plain(values[first])}, '
            f"but if it means {plain(column.alternatives[first])} the sum is {plain(other)}"
        )


def _own_totals(column: Column, selection: _Selection, unit: str, total: Decimal) -> Iterator[str]:
    def held(positions: list[int]) -> dict[int, Decimal]:
        return {at: value for at in positions if (value := column.values[at]) and column.units.get(at, "") == unit}

    if certain := held(selection.certain):
        yield (
            f"{selection.name(list(certain))} left out as the sheet's own total of other rows "
            f"(if data, the sum is {plain(total + sum(certain.values()))})"
        )
    if possible := held(selection.possible):
        yield (
            f"{selection.name(list(possible))} counted, but may be the sheet's own summary "
            f"(if so, the sum is {plain(total - sum(possible.values()))})"
        )
