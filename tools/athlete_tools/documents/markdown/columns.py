"""Chooses the widths of a table's columns from their text."""

import re
from collections.abc import Sequence

from athlete_tools.documents.markdown.blocks import Image, Table, Text, plain
from athlete_tools.documents.markdown.characters import breadth

LETTER = 0.575
"""The width of a letter for each point of size; a little over a digit."""
_LONGEST_WORD = 16  # Letters. A longer one, such as a URL, may be broken.
_LONGEST_LINE = 80  # Letters. Prose wraps anyway, and must not starve its neighbours.
_PICTURE = 20  # Letters.
_WORD = re.compile(r"[^\s\u2e80-\uffef]+")


def layout(table: Table, room: float, padding: float, sizes: tuple[float, float]) -> tuple[list[float], float]:
    """Return column widths and a font size between `sizes`, all in points.

    `padding` is both margins of a cell. The first aim is to break no word, in a smaller font if need be; the second is
    to wrap no short cell.
    """
    needs = [_needs(column) for column in zip(*table.rows, strict=True)]
    least, most = zip(*needs, strict=True)
    usable = max(room - padding * len(least), 1)
    points = max(min(sizes), min(max(sizes), usable / sum(least) / LETTER))
    letters = usable / points / LETTER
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
    margins = (room - usable) / len(shares)
    return [margins + usable * share / sum(shares) for share in shares], points


def _needs(column: Sequence[Text]) -> tuple[int, int]:
    """Return the widths, in letters, that a column needs to break no word, and to wrap no line."""
    text = "\n".join(map(plain, column))
    pictures = any(isinstance(part, Image) for cell in column for part in cell)
    line = max(_PICTURE if pictures else 2, *map(breadth, text.split("\n")))
    word = max(4, max(map(len, _WORD.findall(text)), default=0))
    return min(word, line, _LONGEST_WORD) + 1, min(line, _LONGEST_LINE) + 1
