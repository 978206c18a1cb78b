"""Turns words with positions into paragraphs, columns and tables without rules."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

from athlete_tools.documents.markdown.output import pipe_table

PROSE_WIDTH = 10  # in line heights; the cells of a table are narrower


class Box(NamedTuple):
    """A piece of text and its rectangle on the page. Y grows downwards."""

    text: str
    left: float
    top: float
    right: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def centre(self) -> float:
        return (self.left + self.right) / 2

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    def level_with(self, other: "Box") -> bool:
        """Tell whether two boxes are on the same line."""
        return abs(self.middle - other.middle) <= max(self.height, other.height) / 2


Line = list[Box]
Span = tuple[float, float]


def lines(boxes: Iterable[Box]) -> list[Line]:
    """Group boxes into lines, from the top down and from left to right."""
    found: list[Line] = []
    for box in sorted(boxes, key=lambda box: box.middle):
        if found and box.level_with(found[-1][0]):
            found[-1].append(box)
        else:
            found.append([box])
    return [sorted(line, key=lambda box: box.left) for line in found]


def markdown(page: Sequence[Line]) -> str:
    """Turn lines into paragraphs and tables. They keep their order, but columns of prose are read one by one."""
    rows = [_phrases(line) for line in page]
    blocks: list[Box] = []
    start = 0
    while start < len(rows):
        run, columns = _aligned(rows, start)
        by_side = by_column(run, columns) if len(run) > 2 else []
        if sum(map(_is_prose, by_side)) > 1:
            blocks += [_joined(line) for column in by_side for line in lines(column)]
        else:
            while len(run) > 1 and len(run[-1]) == 1:
                run.pop()
            columns = merged((box.left, box.right) for row in run for box in row)
            if len(run) > 1 and not all(len(row[0].text) < 2 and len(row) < 3 for row in run if len(row) > 1):
                cells = [[_words(cell) for cell in by_column([row], columns)] for row in run]
                blocks.append(run[0][0]._replace(text=f"\n{pipe_table(cells)}\n"))
            else:  # a lone line, or a list whose bullets stand apart
                blocks += map(_joined, run)
        start += len(run)
    text = ""
    for index, box in enumerate(blocks):
        same_paragraph = index > 0 and 0 <= box.middle - blocks[index - 1].middle < 1.8 * box.height
        text += "\n" if same_paragraph else "\n\n"
        text += box.text
    return "\n\n".join(filter(None, (paragraph.strip() for paragraph in text.split("\n\n"))))


def merged(spans: Iterable[Span], slack: float = 0) -> list[Span]:
    """Join the intervals that overlap, or are at most `slack` apart."""
    found: list[Span] = []
    for start, end in sorted(spans):
        if found and start <= found[-1][1] + slack:
            found[-1] = found[-1][0], max(found[-1][1], end)
        else:
            found.append((start, end))
    return found


def _phrases(line: Line) -> Line:
    """Join a line's words into phrases, which end at a gap that is wider than the line is high."""
    groups = [[line[0]]]
    for box in line[1:]:
        if box.left - groups[-1][-1].right > box.height:
            groups.append([])
        groups[-1].append(box)
    return [
        Box("".join(box.text for box in group).strip(), group[0].left, group[0].top, group[-1].right, group[0].bottom)
        for group in groups
    ]


def _aligned(rows: Sequence[Line], start: int) -> tuple[list[Line], list[Span]]:
    """Return the rows from `start` on that share the same gaps, and the columns between those gaps."""
    run = [rows[start]]
    columns = merged((box.left, box.right) for box in run[0])
    while len(columns) > 1 and start + len(run) < len(rows):
        row = rows[start + len(run)]
        widened = merged([*columns, *((box.left, box.right) for box in row)])
        if len(widened) < max(len(columns), len(row)) or not 0 < row[0].middle - run[-1][0].middle < 4 * row[0].height:
            break
        run.append(row)
        columns = widened
    return run, columns


def by_column(rows: Sequence[Line], columns: Sequence[Span]) -> list[list[Box]]:
    """Sort the boxes of the rows into their columns."""
    found: list[list[Box]] = [[] for _ in columns]
    for row in rows:
        for box in row:
            found[bisect_right(columns, box.left, key=lambda column: column[0]) - 1].append(box)
    return found


def _is_prose(column: Sequence[Box]) -> bool:
    return len(column) > 2 and median(box.right - box.left - PROSE_WIDTH * box.height for box in column) > 0


def _words(boxes: Iterable[Box]) -> str:
    return " ".join(box.text for box in boxes)


def _joined(row: Line) -> Box:
    return row[0]._replace(text=_words(row))
