"""Draws a Markdown table as a Word table."""

from athlete.errors import ToolError
from athlete_tools.documents.docx.writing.markup import Element, add
from athlete_tools.documents.docx.writing.styles import Styles
from athlete_tools.documents.docx.writing.text import Typesetter
from athlete_tools.documents.markdown import columns
from athlete_tools.documents.markdown.blocks import Table, plain

_MOST_COLUMNS = 63
_POINTS = 9.5
_LEAST_POINTS = 7
_TWIPS = 20  # In a point.
_PADDING = 200  # Twips; the two cell margins of the table style.
_TALL_ROW = 300  # Characters. Word cuts off a row that outgrows a page and may not split.


def draw(element: Element, table: Table, indent: int, room: int, styles: Styles, typesetter: Typesetter) -> None:
    """Fill an empty `w:tbl` that is `room` twips wide."""
    if len(table.aligns) > _MOST_COLUMNS:
        raise ToolError(f"A table has {len(table.aligns)} columns and Word allows {_MOST_COLUMNS}. Split the table.")
    shares, points = columns.layout(table, room / _TWIPS, _PADDING / _TWIPS, (_LEAST_POINTS, _POINTS))
    widths = [int(share * _TWIPS) for share in shares]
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
