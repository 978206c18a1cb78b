"""Finds tables that have only horizontal rules. A band is the words between two rules."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import inf
from statistics import median

from athlete_tools.documents import layout
from athlete_tools.documents.layout import Box, Line, Span

NUMBER = re.compile(r"\W*\d[\d\W]*")
# In line heights:
GUTTER = 0.6  # wider than a space
NARROW = 4  # a column whose text is no wider holds single values
PADDING = 0.35  # what sets rows further apart than the lines of a cell

Words = list[Box]


def tables(words: Words, rules: Sequence[float]) -> Iterator[list[list[Words]]]:
    """Yield the cells of each table among rules of one length.

    A table with no wrapped cell is left to `layout`, which needs no rules.
    """
    height = median(word.height for word in words)
    for run, columns in _runs(_bands(words, rules, height), height):
        if len(run) < 2 or all(len(layout.lines(band)) == 1 for band in run):
            continue
        table = _Table(run, columns, height)
        if not table.is_prose():
            cells = [layout.by_column([row], columns) for row in table.rows()]
            if any(len(layout.lines(cell)) > 1 for row in cells for cell in row):
                yield cells


def _bands(words: Words, rules: Sequence[float], height: float) -> Iterator[Words]:
    """Yield the words between each two rules, and an empty band wherever a table must end."""
    found: list[Words] = [[] for _ in range(len(rules) + 1)]
    for word in words:
        found[bisect_right(rules, word.middle)].append(word)
    for band, (top, bottom) in zip(found, pairwise([-inf, *rules, inf]), strict=True):
        blocks = _blocks(band, 1.5 * height)
        snug = band and bottom - top - max(w.bottom for w in band) + min(w.top for w in band) < 1.5 * height
        tabular = len(_columns(band, height)) > 1 and len(_blocks(band, 3 * height)) == 1
        if (tabular and bottom - top < inf) or (snug and len(blocks) == 1):  # a caption stands freer than a subheading
            yield band
        elif band:  # A table's top and bottom need not be drawn, so a row may lie just outside its rules.
            yield from (_beside(blocks[0], top, height), [], _beside(blocks[-1], bottom, height))


def _beside(block: Words, rule: float, height: float) -> Words:
    near = any(abs(word.middle - rule) < 1.5 * height for word in block)
    return block if near and len(_columns(block, height)) > 1 else []


def _runs(bands: Iterable[Words], height: float) -> Iterator[tuple[list[Words], list[Span]]]:
    """Group neighbouring bands that share the same gaps, and yield each group with its columns."""
    run: list[Words] = []
    columns: list[Span] = []
    for band in bands:
        own = _columns(band, height)
        widened = layout.merged([*columns, *_columns(band, GUTTER * height)], GUTTER * height)
        near = run and band and min(w.top for w in band) - max(w.bottom for w in run[-1]) < 3 * height
        if near and len(widened) >= max(len(columns), len(own)):
            run = [*run, band]
            columns = widened
        else:
            if run:
                yield run, columns
            if len(own) > 1:
                run = [band]
                columns = own
            else:
                run = []
                columns = []
    if run:
        yield run, columns


def _columns(words: Words, slack: float) -> list[Span]:
    return layout.merged(((word.left, word.right) for word in words), slack)


def _blocks(words: Words, pitch: float) -> list[Words]:
    """Split words into blocks where lines are further apart than `pitch`.

    It compares the middles of lines, as their heights vary with the script.
    """
    tops = [top for top, _ in layout.merged(((word.middle, word.middle) for word in words), pitch)]
    blocks = defaultdict(list)
    for word in words:
        blocks[bisect_right(tops, word.middle)].append(word)
    return [blocks[index] for index in sorted(blocks)]


class _Table:
    """Splits the bands of one table into rows, telling a cell's further lines from further rows."""

    def __init__(self, bands: list[Words], columns: list[Span], height: float) -> None:
        self.bands = bands
        self.columns = columns
        self.height = height
        pitches = (b[0].middle - a[0].middle for band in bands for _, a, b in self._stacked(band))
        self.leading = max(height, min(pitches, default=0)) + PADDING * height

    def is_prose(self) -> bool:
        """Tell whether this is no table but a page in columns, between the rules of its header and footer."""
        return len(self.bands) < 4 and all(
            end - start > layout.PROSE_WIDTH * self.height for start, end in self.columns
        )

    def rows(self) -> Iterator[Words]:
        blocks = [_blocks(band, self.leading) for band in self.bands]
        for band, parts in zip(self.bands, blocks, strict=True):
            if self._is_header(band) or self._is_row(band, len(self.bands)):
                yield band
                continue
            for part in parts:
                if self._is_row(part, sum(map(len, blocks))):
                    yield part
                else:
                    yield from self._split_unruled(part)

    def _is_header(self, band: Words) -> bool:
        most = 4 if self._is_uneven(band) else 2
        return band is self.bands[0] and len(layout.lines(band)) <= most and not self._stacks_numbers(band)

    def _is_row(self, words: Words, among: int) -> bool:
        """Tell whether the words are a single row, as one of `among` parts of the table.

        Up to three parts may be a header, a body and a total. Among more, one cell may also break its own lines.
        """
        broken = {column for column, above, line in self._stacked(words) if not self._wraps(column, above, line)}
        if among < 3 or self._stacks_numbers(words):
            return False
        if among == 3:
            return not broken and self._is_uneven(words)
        return len(broken) < 2

    def _is_uneven(self, words: Words) -> bool:
        """Tell whether the columns differ in their number of lines.

        Rows fill their columns with as many lines each, which wrapped cells seldom do.
        """
        return len({len(layout.lines(inside)) for inside in layout.by_column([words], self.columns)}) > 1

    def _split_unruled(self, words: Words) -> list[Words]:
        """Split words into rows where nothing is drawn between them.

        A line continues the row above if it has an empty cell, and all its other cells are wrapped text.
        """
        rows: list[Words] = []
        before: list[Line] = [[] for _ in self.columns]
        for line in layout.lines(words):
            cells = layout.by_column([line], self.columns)
            pairs = zip(self.columns, before, cells, strict=True)
            wrapped = (above and self._wraps(column, above, cell) for column, above, cell in pairs if cell)
            if all(cells) or not all(wrapped):
                rows.append([])
            rows[-1] += line
            before = cells
        return rows

    def _wraps(self, column: Span, above: Line, line: Line) -> bool:
        """Whether the line's first word had no room at the end of the one above."""
        room = column[1] - column[0]
        needed = above[-1].right - above[0].left + line[0].right - line[0].left
        close = line[0].middle - above[0].middle <= self.leading
        return close and NARROW * self.height < room < needed + self.height and not are_numbers(above, line)

    def _stacks_numbers(self, words: Words) -> bool:
        return any(are_numbers(above, line) for _, above, line in self._stacked(words))

    def _stacked(self, words: Words) -> Iterator[tuple[Span, Line, Line]]:
        """Each two lines that follow one another in a column."""
        for column, inside in zip(self.columns, layout.by_column([words], self.columns), strict=True):
            yield from ((column, *pair) for pair in pairwise(layout.lines(inside)))


def are_numbers(*lines: Line) -> bool:
    """Tell whether each of the lines is only a number."""
    return all(NUMBER.fullmatch("".join(word.text for word in line)) for line in lines)
