"""Column letters and A1 ranges. Rows and columns count from 1."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from athlete.errors import ToolError

_CORNER = re.compile(r"([A-Z]{1,3})?([1-9][0-9]{0,8})?")


@dataclass(frozen=True)
class Range:
    """A rectangle of cells. By default it is the whole sheet."""

    rows: range = range(1, sys.maxsize)
    columns: range = range(1, sys.maxsize)

    @staticmethod
    def parse(cells: str) -> "Range":
        ends = re.sub(r"[\s$]", "", cells).upper().split(":")
        first, last = _CORNER.fullmatch(ends[0]), _CORNER.fullmatch(ends[-1])
        if not (first and last and all(ends) and len(ends) <= 2):
            raise ToolError(f"{cells!r} is not a range of cells. Write it like A100:F200, 100:200 or B:D.")
        return Range(
            _between(int(first[2] or 1), int(last[2] or sys.maxsize)),
            _between(column_number(first[1] or "A"), column_number(last[1]) if last[1] else sys.maxsize),
        )


@cache
def column_number(letters: str) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + ord(letter) - ord("A") + 1
    return number


def column_letters(number: int) -> str:
    rest, last = divmod(number - 1, 26)
    return (column_letters(rest) if rest else "") + chr(ord("A") + last)


def column_spans(columns: Iterable[int]) -> str:
    """Format column numbers as runs of letters, such as `A:D, G`."""
    runs: list[list[int]] = []
    for column in columns:
        if runs and column == runs[-1][-1] + 1:
            runs[-1].append(column)
        else:
            runs.append([column])
    spans = []
    for run in runs:
        first, last = column_letters(run[0]), column_letters(run[-1])
        spans.append(first if first == last else f"{first}:{last}")
    return ", ".join(spans)


def _between(one: int, other: int) -> range:
    return range(min(one, other), max(one, other) + 1)
