"""Finds the tables that a page's rules draw, and puts its words into their cells."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from athlete_tools.documents import layout
from athlete_tools.documents.layout import Box, Line
from athlete_tools.documents.markdown.output import pipe_table
from athlete_tools.documents.pdf.reading import bands
from athlete_tools.documents.pdf.reading.content import THIN

MOST_CROSSINGS = 200_000  # more make a map or a plan
MOST_STACKS = 20
UNSPACED = re.compile(r"[\u2e80-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff9f]")  # Chinese and Japanese, not Korean


class Rule(NamedTuple):
    """A horizontal or vertical line at the position `at`, running from `start` to `end`."""

    at: float
    start: float
    end: float

    def reaches(self, place: float) -> bool:
        return self.start - THIN <= place <= self.end + THIN


class Axis:
    """The rules of one table in one direction. A table's outer edges need not be drawn."""

    def __init__(self, rules: Iterable[Rule], across: Sequence[Rule]) -> None:
        self._rules = defaultdict(list)
        for rule in rules:
            self._rules[rule.at].append(rule)
        self.edges = sorted({*self._rules, min(rule.start for rule in across), max(rule.end for rule in across)})

    def cell(self, place: float, along: float) -> int:
        """Return the index of the cell at a place. A merged cell has that of its first part."""
        index = bisect_right(self.edges, place) - 1
        while index > 0 and not any(rule.reaches(along) for rule in self._rules[self.edges[index]]):
            index -= 1
        return index

    def size(self, index: int) -> float:
        return self.edges[index + 1] - self.edges[index]


def split(lines: list[Line], rules: Sequence[Box]) -> Iterator[str | list[Line]]:
    """Yield a page's tables as Markdown, each where its first word was, and the lines between them."""
    owners: dict[Box, str] = {}  # the words in tables: a table's first word has its Markdown, and the others ""
    horizontal = _joined(Rule(box.middle, box.left, box.right) for box in rules if box.height < THIN)
    vertical = _joined(Rule(box.centre, box.top, box.bottom) for box in rules if box.height >= THIN)
    for rows, columns in _grids(horizontal, vertical):
        top, bottom, left, right = rows.edges[0], rows.edges[-1], columns.edges[0], columns.edges[-1]
        words = [w for line in lines for w in line if top < w.middle < bottom and left < w.centre < right]
        words = [word for word in words if word not in owners]
        if table := _table(words, rows, columns):
            owners |= dict.fromkeys(words, "") | {words[0]: table}
    for rule, places in _stacks(horizontal):
        if words := [w for line in lines for w in line if rule.reaches(w.centre) and w not in owners]:
            for cells in bands.tables(words, places):
                inside = [word for row in cells for cell in row for word in cell]
                owners |= dict.fromkeys(inside, "") | {inside[0]: _band_table(cells)}
    between: list[Line] = []
    for line in lines:
        if rest := [word for word in line if word not in owners]:
            between.append(rest)
        for table in filter(None, (owners.get(word, "") for word in line)):
            yield from (between, table)
            between = []
    yield between


def _stacks(horizontal: Iterable[Rule]) -> list[tuple[Rule, list[float]]]:
    """Group the rules of equal length, the longest first. Each group is one rule, and the positions of all."""
    alike = defaultdict(list)
    for rule in horizontal:
        alike[round(rule.start / THIN), round(rule.end / THIN)].append(rule)
    stacks = [(rules[0], [rule.at for rule in rules]) for rules in alike.values() if len(rules) > 1]
    return sorted(stacks, key=lambda stack: stack[0].start - stack[0].end)[:MOST_STACKS]


def _grids(horizontal: Sequence[Rule], vertical: Sequence[Rule]) -> Iterator[tuple[Axis, Axis]]:
    """Yield the rows and the columns of each group of rules that cross."""
    if len(horizontal) * len(vertical) > MOST_CROSSINGS:
        return
    groups: list[tuple[list[Rule], set[Rule]]] = []
    for rule in horizontal:
        if crossed := {other for other in vertical if other.reaches(rule.at) and rule.reaches(other.at)}:
            touched = [group for group in groups if group[1] & crossed]
            groups = [group for group in groups if not group[1] & crossed]
            rows = [rule, *(row for group in touched for row in group[0])]
            groups.append((rows, crossed.union(*(group[1] for group in touched))))
    for rows, columns in groups:
        if len(rows) > 2 or len(columns) > 2:
            yield Axis(rows, list(columns)), Axis(columns, rows)


def _joined(pieces: Iterable[Rule]) -> list[Rule]:
    """Join the pieces that make up one straight line."""
    spans = defaultdict(list)
    at = float("-inf")
    for piece in sorted(pieces):
        at = piece.at if piece.at - at > THIN else at
        spans[at].append((piece.start, piece.end))
    return [Rule(at, *span) for at, each in spans.items() for span in layout.merged(each, THIN)]


def _table(words: Iterable[Box], rows: Axis, columns: Axis) -> str:
    held = defaultdict(list)
    for word in words:
        held[rows.cell(word.middle, word.centre), columns.cell(word.centre, word.middle)].append(word)
    ys, xs = sorted({y for y, _ in held}), sorted({x for _, x in held})
    cells = {key: _as_drawn(inside) for key, inside in held.items()}
    # A stack of numbers in one cell is several rows with no rule between them, which the lines tell apart.
    stacked = any(len(lines) > 2 and bands.are_numbers(*lines) for lines in cells.values())
    if len(ys) < 2 or len(xs) < 2 or stacked:
        return ""
    return pipe_table([[_unwrapped(cells.get((y, x), []), columns.size(x)) for x in xs] for y in ys])


def _as_drawn(words: Sequence[Box]) -> list[Line]:
    lines = [[words[0]]]
    for before, word in pairwise(words):
        if not word.level_with(before):
            lines.append([])
        lines[-1].append(word)
    return lines


def _band_table(rows: Sequence[Sequence[list[Box]]]) -> str:
    rooms = [_room([word for cell in column for word in cell]) for column in zip(*rows, strict=True)]
    texts = [[_unwrapped(layout.lines(cell), room) for cell, room in zip(row, rooms, strict=True)] for row in rows]
    return pipe_table(texts)


def _room(column: Sequence[Box]) -> float:
    """Estimate the width of a column that has no rule at its side.

    It is as wide as its text, unless that is too short to have been wrapped.
    """
    left = min((word.left for word in column), default=0)
    return max((max(word.right - left, 2 * bands.NARROW * word.height) for word in column), default=0)


def _unwrapped(lines: Sequence[Line], room: float) -> str:
    """Join a cell's lines. Chinese wraps where there is no space, so only a line that ends early gets one."""
    texts = ["".join(word.text for word in line).strip() for line in lines]
    for index, (above, (word, *_)) in enumerate(pairwise(lines)):
        free = room - (above[-1].right - above[0].left)
        full = free < word.right - word.left + 2 * word.height  # the padding, and a comma that may not open a line
        if not (full and UNSPACED.search(texts[index][-1] + texts[index + 1][0])):
            texts[index] += " "
    return "".join(texts)
