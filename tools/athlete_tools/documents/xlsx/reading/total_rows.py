"""Finds a table's own total and subtotal rows, by arithmetic and shape, so that it works in any language."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isclose
from operator import add
from typing import NamedTuple

from athlete_tools.documents.xlsx.reading.columns import Column
from athlete_tools.documents.xlsx.reading.sheet import Row, text_of

# A sum of this many significant digits is not hit by chance.
CONVINCING_DIGITS = 5
LONGEST_FOOTER = 3


@dataclass(frozen=True)
class TotalRows:
    """The positions of the rows that are totals, and of those that may be."""

    certain: list[int]
    possible: list[int]


class _Line(NamedTuple):
    position: int
    row: Row
    values: tuple[float, ...]


def total_rows(rows: Sequence[Row], columns: Sequence[Column]) -> TotalRows:
    """Find the rows that add up other rows."""
    floats = zip(*([float(value or 0) for value in column.values] for column in columns), strict=True)
    lines = [_Line(position, rows[position], values) for position, values in enumerate(floats) if any(values)]
    if len(lines) < 3:
        return TotalRows([], [])
    totals = _subtotalled(lines) or _walk(lines, trusting=True)
    if totals and not _balances(lines, totals):
        totals = _walk(lines, trusting=False)
    certain = {line.position for line in totals}
    records = [line for line in lines if line.position not in certain]
    if len(records) > 2 and _leads(records[0], records[1:]):
        certain.add(records.pop(0).position)
    footer = [line for line in records[-LONGEST_FOOTER - 1 :] if totals and line.position > totals[-1].position]
    if not totals and _resembles_total(records[-1], records[:-1]):
        footer = records[-1:]
    return TotalRows(sorted(certain), [line.position for line in footer] if len(footer) <= LONGEST_FOOTER else [])


def _subtotalled(lines: list[_Line]) -> list[_Line]:
    """Find the totals of a table whose groups each end in a subtotal, with a grand total at the end.

    It reads upwards, where no chance match misleads.
    """
    *above, grand = lines
    matched = _matched(grand, [total / 2 for total in _sums(above)])
    if not matched:
        return []
    subtotals: list[_Line] = []
    group: list[float] | None = None
    for line in reversed(above):
        if group is None:
            subtotals.append(line)
            group = [0.0] * len(line.values)
        else:
            group = list(map(add, group, line.values))
            if all(isclose(group[index], subtotals[-1].values[index]) for index in matched):
                group = None
    return [*reversed(subtotals), grand] if group is None and 1 < len(subtotals) < len(above) / 2 else []


def _walk(lines: list[_Line], trusting: bool) -> list[_Line]:
    """Find the lines that add up the records since the last total, or all so far. `trusting` accepts weak evidence."""
    totals: list[_Line] = []
    records: list[_Line] = []
    group_start = 0
    group = whole = zeros = (0.0,) * len(lines[0].values)
    for line in lines:
        candidates = [(group, group_start), (whole, 0)] if totals else [(whole, 0)]
        for sums, start in candidates:
            if (
                any(map(isclose, line.values, sums))
                and (matched := _matched(line, sums))
                and _is_total(line, matched, records, start, trusting, last=line is lines[-1])
            ):
                totals.append(line)
                group = zeros
                group_start = len(records)
                break
        else:
            records.append(line)
            whole = tuple(map(add, whole, line.values))
            group = tuple(map(add, group, line.values)) if totals else whole
    return totals


def _matched(line: _Line, sums: Sequence[float]) -> list[int]:
    """Return the columns in which a line holds the sum. Some others may hold averages or rates, but not most."""
    matched = [index for index, value in enumerate(line.values) if value and isclose(value, sums[index])]
    return matched if len(matched) * 3 >= sum(map(bool, line.values)) else []


def _is_total(line: _Line, matched: list[int], records: list[_Line], start: int, trusting: bool, last: bool) -> bool:
    """Tell whether a line that equals the sum of `records[start:]` is a total, and not a chance match."""
    terms = len(records) - start
    apart = _stands_apart(line, records[start], records[-1])
    # A value that merely repeats the one above is no sum, unless it closes a group of one record.
    sums = [
        index
        for index in matched
        if not any(isclose(line.values[index], records[at].values[index]) for at in (start, -1))
    ]
    if not sums:
        return trusting and apart and terms == 1
    share = len(matched) / sum(map(bool, line.values))
    if (trusting and share >= 0.5) or (apart and (trusting or last or share > 0.5)):
        return True
    if terms == 2 and all(isclose(line.values[index], 3 * records[start].values[index]) for index in sums):
        return False  # 1, 2, 3
    digits = sum(len(f"{abs(line.values[index]):.12g}".replace(".", "").strip("0")) for index in sums)
    return digits >= CONVINCING_DIGITS or (last and share >= 0.5)


def _balances(lines: list[_Line], totals: list[_Line]) -> bool:
    """Whether matches that could each be chance cut the whole table into groups, which chance does not."""
    if totals[-1] is not lines[-1] or totals[0] is lines[-len(totals)]:
        return False
    # Among gains and losses small sums do recur, so there only a grand total is proof.
    if all(min(line.values) >= 0 for line in lines):
        return True
    return totals[-2] is lines[-2] and bool(_matched(totals[-1], _sums(totals[:-1])))


def _leads(first: _Line, rest: list[_Line]) -> bool:
    """Whether a total stands above its records, as in statistical yearbooks."""
    matched = _matched(first, _sums(rest))
    if not matched or (len(rest) == 2 and not _stands_apart(first, rest[0], rest[-1])):
        return False
    return any(all(abs(line.values[index]) < abs(first.values[index]) for line in rest) for index in matched)


def _resembles_total(last: _Line, above: list[_Line]) -> bool:
    """Whether the last line could be a total that is rounded or out of date."""
    if any(
        value and isclose(value, total, rel_tol=0.02) for value, total in zip(last.values, _sums(above), strict=True)
    ):
        return True
    return _stands_apart(last, above[0], above[-1]) and any(
        value and all(abs(line.values[index]) < abs(value) for line in above) for index, value in enumerate(last.values)
    )


def _stands_apart(line: _Line, first: _Line, last: _Line) -> bool:
    """Whether a line has a blank or a word where the records agree in having something else."""
    shapes = ([_shape(text_of(cell)) for cell in each.row.cells] for each in (line, first, last))
    return any(own < one == other for own, one, other in zip(*shapes, strict=True))


def _shape(text: str) -> int:
    """0 for a blank, 1 for words, 2 for anything with a digit."""
    if not text:
        return 0
    return 2 if any(map(str.isdigit, text)) else 1


def _sums(lines: list[_Line]) -> list[float]:
    return [sum(line.values[index] for line in lines) for index in range(len(lines[0].values))]
