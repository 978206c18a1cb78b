"""Cuts blocks into pieces (paragraphs, table rows and pictures), and fills slides with them. Lengths are in points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from typing import Literal

from athlete.errors import ToolError
from athlete_tools.documents.markdown import columns
from athlete_tools.documents.markdown.blocks import (
    Align,
    Block,
    Code,
    Heading,
    Image,
    List,
    Paragraph,
    Quote,
    Span,
    Table,
    Text,
    plain,
)
from athlete_tools.documents.pptx.writing import measure
from athlete_tools.documents.pptx.writing.theme import BULLETS, STEP, Box

GAP = 14
"""Between one shape and the next."""
CELL_X = 8
CELL_Y = 6
CODE_INSET = 12

_MOST_COLUMNS = 20
_LEAST_PICTURE = 200
_BOXES = {False: "☐\u2002", True: "☒\u2002"}


@dataclass(frozen=True, slots=True)
class Line:
    """One paragraph of a slide, or one line of code."""

    text: Text
    points: float
    look: Literal["plain", "heading", "quote", "code"] = "plain"
    depth: int = 0
    marker: str | int | None = None
    """The item's number or bullet; empty where a task's box stands in for the bullet."""
    overhang: float = 0
    """What numbers of several digits need beyond the usual step."""

    @property
    def before(self) -> float:
        """The space above it."""
        return 0 if self.look == "code" else self.points * (0.3 if self.depth > 1 else 0.55)

    @property
    def indent(self) -> float:
        if self.look == "code":
            return 0
        levels = self.depth + 1 if self.look == "quote" else self.depth
        return STEP * levels + self.overhang

    def width(self, room: float) -> float:
        """Return how much of `room` is left for the text."""
        return room - (2 * CODE_INSET if self.look == "code" else self.indent)


@dataclass(frozen=True, slots=True, eq=False)
class Grid:
    """What the rows of one table share."""

    header: tuple[Text, ...]
    widths: Sequence[float]
    aligns: Sequence[Align]
    points: float

    def height(self, cells: Sequence[Text]) -> float:
        """Return the height of a row with these cells."""
        pairs = zip(cells, self.widths, strict=True)
        return max(measure.height(text, width - 2 * CELL_X, self.points) for text, width in pairs) + 2 * CELL_Y


@dataclass(frozen=True, slots=True)
class Row:
    """One row of a table."""

    grid: Grid
    cells: tuple[Text, ...]
    """Empty for a table that is all header."""


Piece = Line | Row | Image


def cut(blocks: Sequence[Block], box: Box, points: float) -> list[Piece]:
    """Cut blocks into pieces that each fit `box`, under a subheading too."""
    above = 3 * points if any(isinstance(block, Heading) for block in blocks) else 0
    return list(_cut(blocks, box._replace(height=box.height - above), Line((), points)))


def paginate(pieces: Sequence[Piece], box: Box) -> list[list[Piece]]:
    """Divide pieces evenly over as few slides as hold them. A subheading stays with what follows it."""
    pages = _fill(pieces, box.width, box.height)
    for share in (0.6, 0.7, 0.8, 0.9):
        if len(pages) > 1 and len(even := _fill(pieces, box.width, box.height * share)) == len(pages):
            return even
    return pages


def shapes(page: Sequence[Piece]) -> list[list[Piece]]:
    """Group the pieces of a slide by the shape that holds them."""
    groups: list[list[Piece]] = []
    for piece in page:
        if not groups or not _joins(groups[-1][-1], piece):
            groups.append([])
        groups[-1].append(piece)
    return groups


def height(pieces: Sequence[Piece], width: float) -> float:
    """Return the height of pieces set under one another."""
    return sum(_added_height(previous, piece, width) for previous, piece in zip([None, *pieces], pieces, strict=False))


def bold(text: Text) -> Text:
    return tuple(replace(part, bold=True) for part in text if isinstance(part, Span))


def images(text: Text) -> list[Image]:
    """Return the pictures in a text. They become figures, as a slide has no pictures among its words."""
    return [part for part in text if isinstance(part, Image)]


def _fill(pieces: Sequence[Piece], width: float, most: float) -> list[list[Piece]]:
    pages: list[list[Piece]] = [[]]
    used = 0.0
    for piece in pieces:
        page = pages[-1]
        used += _added_height(page[-1] if page else None, piece, width)
        if page and used > most:
            heading = isinstance(page[-1], Line) and page[-1].look == "heading"
            keep = heading and height([page[-1], piece], width) <= most
            pages.append([page.pop()] if keep else [])
            used = height([*pages[-1], piece], width)
        pages[-1].append(piece)
    return pages


def _joins(previous: Piece | None, piece: Piece) -> bool:
    if isinstance(previous, Line) and isinstance(piece, Line):
        return (previous.look == "code") == (piece.look == "code")
    return isinstance(previous, Row) and isinstance(piece, Row) and previous.grid is piece.grid


def _added_height(previous: Piece | None, piece: Piece, width: float) -> float:
    """Return the height that a piece adds after `previous`."""
    opens = not _joins(previous, piece)
    gap = GAP if opens and previous else 0
    match piece:
        case Line():
            frame = 2 * CODE_INSET if opens and piece.look == "code" else 0
            return gap + frame + piece.before + measure.height(piece.text, piece.width(width), piece.points)
        case Row(grid, cells):
            return gap + (grid.height(grid.header) if opens else 0) + (grid.height(cells) if cells else 0)
        case Image():
            return gap + _LEAST_PICTURE


def _cut(blocks: Sequence[Block], box: Box, style: Line) -> Iterator[Piece]:
    for block in blocks:
        match block:
            case Heading(_, text):
                yield from _lines(replace(style, text=bold(text), look="heading"), box)
                yield from images(text)
            case Paragraph(text):
                yield from _lines(replace(style, text=text), box)
                yield from images(text)
            case List():
                yield from _list(block, box, style)
            case Table():
                yield from _rows(block, box, style.points)
            case Image():
                yield block
            case Code(code):
                for line in code.split("\n"):
                    yield from _lines(Line((Span(line.expandtabs(4), code=True),), style.points * 3 // 4, "code"), box)
            case Quote(quoted):
                yield from _cut(quoted, box, replace(style, look="quote"))


def _lines(line: Line, box: Box) -> Iterator[Line]:
    text = tuple(replace(part, text=part.text.expandtabs(4)) for part in line.text if isinstance(part, Span))
    most = box.height - (2 * CODE_INSET if line.look == "code" else line.before)
    for index, part in enumerate(measure.split(text, line.width(box.width), line.points, most)):
        yield replace(line, text=part, marker=None if index else line.marker)


def _list(block: List, box: Box, style: Line) -> Iterator[Piece]:
    if style.depth == len(BULLETS):
        raise ToolError(f"A list is nested more than {len(BULLETS)} deep, which a slide cannot show. Use fewer levels.")
    inside = replace(style, depth=style.depth + 1, points=style.points - (2 if style.depth == 1 else 0))
    if block.start is not None:
        digits = len(str(block.start + len(block.items) - 1))
        inside = replace(inside, overhang=max(style.overhang, (digits - 1) * inside.points * 0.55))
    for index, item in enumerate(block.items):
        text, rest = item.split()
        marker: str | int | None = BULLETS[style.depth] if block.start is None else block.start + index
        if item.checked is not None:
            text = (Span(_BOXES[item.checked]), *text)
            marker = "" if block.start is None else marker
        yield from _lines(replace(inside, text=text, marker=marker), box)
        yield from images(text)
        yield from _cut(rest, box, inside)


def _rows(table: Table, box: Box, points: float) -> Iterator[Piece]:
    if len(table.aligns) > _MOST_COLUMNS:
        raise ToolError(f"A table has {len(table.aligns)} columns and a slide holds {_MOST_COLUMNS}. Split the table.")
    widths, points = columns.layout(table, box.width, 2 * CELL_X, (10, points - 4))
    grid = Grid(tuple(map(bold, table.rows[0])), widths, table.aligns, int(points))
    room = box.height - grid.height(grid.header) - 2 * CELL_Y
    if room < box.height / 4:
        raise ToolError(f"The header of the table {plain(table.rows[0][0])[:30]!r} fills a slide. Shorten it.")
    for row in table.rows[1:]:
        parts = (measure.split(t, width - 2 * CELL_X, grid.points, room) for t, width in zip(row, widths, strict=True))
        yield from (Row(grid, cells) for cells in zip_longest(*parts, fillvalue=()))
    if len(table.rows) == 1:
        yield Row(grid, ())
    yield from (image for row in table.rows for text in row for image in images(text))
