"""Lays a table's cells out on its grid, so that every value stays under its heading."""

from collections.abc import Callable, Iterator

from athlete_tools.documents.docx.reading.markup import W, child, value
from athlete_tools.documents.ooxml import Element

LEFT = "←"
ABOVE = "↑"
MAX_SPAN = 64
REMINDER_LENGTH = 40


def grid(table: Element, read_cell: Callable[[Element], str]) -> list[list[str]]:
    """Return the text of a table's cells, row by row.

    A cell merged with the one above repeats how that one begins, because a row is often read alone.
    """
    rows = []
    above: dict[int, str] = {}
    for row in members(table, "tr"):
        cells = [""] * min(int(value(row, "trPr", "gridBefore") or 0), MAX_SPAN)
        for cell in members(row, "tc"):
            properties = child(cell, "tcPr")
            text = read_cell(cell)
            if not text and value(properties, "hMerge") not in ("", "restart"):
                text = LEFT
            elif not text and value(properties, "vMerge") not in ("", "restart"):
                origin = above.get(len(cells), "")
                text = f"{ABOVE} {origin[:REMINDER_LENGTH]}{'…' if len(origin) > REMINDER_LENGTH else ''}".strip()
            else:
                above[len(cells)] = text
            span = min(int(value(properties, "gridSpan") or 1), MAX_SPAN)
            cells += [text] + [LEFT] * (span - 1)
        if cells:
            rows.append(cells)
    return rows


def members(parent: Element, name: str) -> Iterator[Element]:
    """Yield the rows of a table or the cells of a row, with those inside content controls."""
    for each in parent:
        if each.tag == W + name:
            yield each
        elif each.tag in (f"{W}sdt", f"{W}sdtContent", f"{W}customXml", f"{W}ins", f"{W}moveTo"):
            yield from members(each, name)


def html_table(rows: list[list[str]]) -> str:
    """Format rows as HTML. Markdown has no way to write a table inside another."""
    return "<table>" + "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows) + "</table>"
