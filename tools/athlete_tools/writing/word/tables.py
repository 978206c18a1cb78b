"""Tables, with columns as wide as their text needs."""

import re
from collections.abc import Sequence

from athlete.errors import ToolError
from athlete_tools.writing.markdown import Image, Table, Text, is_wide, plain
from athlete_tools.writing.word.markup import Element, add
from athlete_tools.writing.word.styles import Styles
from athlete_tools.writing.word.text import Typesetter

_MOST_COLUMNS = 63
_POINTS, _LEAST_POINTS = 9.5, 7
_LETTER = 11.5  # Twips for each point of size; a little over a digit.
_PADDING = 200  # Twips; the two cell margins of the table style.
_LONGEST_WORD = 16  # Letters. A longer one, such as a URL, may be broken.
_LONGEST_LINE = 80  # Letters. Prose wraps anyway, and must not starve its neighbours.
_PICTURE = 20  # Letters.
_TALL_ROW = 300  # Characters. Word cuts off a row that outgrows a page and may not split.
_WORD = re.compile(r"[^\s\u2e80-\uffef]+")


def draw(element: Element, table: Table, indent: int, room: int, styles: Styles, typesetter: Typesetter) -> None:
    """Fill an empty `w:tbl` that is `room` twips wide."""
    if len(table.aligns) > _MOST_COLUMNS:
        raise ToolError(f"A table has {len(table.aligns)} columns and Word allows {_MOST_COLUMNS}. Split the table.")
    widths, points = _layout(table, room)
    look = add(element, "tblPr")
    add(look, "tblStyle", val=styles["ReportTable"])
    add(look, "tblW", w=sum(widths), type="dxa")
    add(look, "tblInd", w=indent, type="dxa")
    add(look, "tblLayout", type="fixed")
    add(look, "tblLook", val="0620", firstRow=1, noHBand=1, noVBand=1)
    grid = add(element, "tblGrid")
    for width in widths:
        add(grid, "gridCol", w=width)
    for index, cells in enumerate(table.rows):
        header = index == 0
        row = add(element, "tr")
        look = add(row, "trPr")
        if sum(len(plain(text)) for text in cells) < _TALL_ROW:
            add(look, "cantSplit")
        if header:
            add(look, "tblHeader")
        for text, width, align in zip(cells, widths, table.aligns, strict=True):
            cell = add(row, "tc")
            look = add(cell, "tcPr")
            add(look, "tcW", w=width, type="dxa")
            if header:  # Not left to the table's style, which the previews on phones ignore.
                add(look, "shd", val="clear", color="auto", fill="E6ECF4")
            add(look, "vAlign", val="center")
            paragraph = add(cell, "p")
            look = add(paragraph, "pPr")
            add(look, "pStyle", val=styles["TableHeading" if header else "TableText"])
            add(look, "jc", val=align)
            typesetter.fill(paragraph, text, max(width - _PADDING, _PADDING), points if points < _POINTS else None)


def _layout(table: Table, room: int) -> tuple[list[int], float]:
    """Column widths and type size. Words stay whole first, in smaller type if need be; then short cells, unwrapped."""
    least, most = zip(*map(_needs, zip(*table.rows, strict=True)), strict=True)
    usable = max(room - _PADDING * len(least), len(least))
    points = max(_LEAST_POINTS, min(_POINTS, usable / sum(least) / _LETTER))
    letters = usable / points / _LETTER
    shares = list(most)
    if sum(most) > letters:
        shares = list(least)
        spare = max(0, letters - sum(least))
        # The square root favours the columns that a little more room saves from wrapping.
        wants = sorted((most[column] - least[column], column) for column in range(len(least)))
        for done, (want, column) in enumerate(wants):
            if want:
                given = min(want, spare * want**0.5 / sum(other**0.5 for other, _ in wants[done:]))
                shares[column] += given
                spare -= given
    padding = (room - usable) / len(shares)
    return [int(padding + usable * share / sum(shares)) for share in shares], points


def _needs(column: Sequence[Text]) -> tuple[int, int]:
    """The letters that a column needs to break no word, and to wrap no line."""
    text = "\n".join(map(plain, column))
    pictures = any(isinstance(part, Image) for cell in column for part in cell)
    line = max(_PICTURE if pictures else 2, *(len(line) + sum(map(is_wide, line)) for line in text.split("\n")))
    word = max(4, max(map(len, _WORD.findall(text)), default=0))
    return min(word, line, _LONGEST_WORD) + 1, min(line, _LONGEST_LINE) + 1
