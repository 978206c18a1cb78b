"""Estimates how text will wrap. The viewer's fonts are unknown, so widths err on the wide side."""

import re
from collections.abc import Iterator
from dataclasses import replace

from athlete_tools.documents.markdown.blocks import Span, Text, plain
from athlete_tools.documents.markdown.characters import is_wide

LEADING = 1.25
"""The height of a line for each point of size. Slides state it, as Chinese fonts would take more."""

_WORD = re.compile(r"[^\s\u2e80-\uffef]+ ?|.[，。、；：！？）》”]?", re.DOTALL)
_EMS = {
    **dict.fromkeys(" ijlI.,:;'|!ft/", 0.29),
    **dict.fromkeys("r()-[]", 0.35),
    **dict.fromkeys("mwMW@%—…“”‘’", 0.96),
}


def breaks(text: Text, width: float, points: float) -> list[int]:
    """Return the offset in the words of `text` at which each line ends."""
    ems = [em * points for part in text if isinstance(part, Span) for em in _ems(part)]
    ends = []
    used = 0.0
    for word in _WORD.finditer(plain(text)):
        if word[0][0] == "\n":
            ends.append(word.start() + 1)
            used = 0
            continue
        if used and used + sum(ems[word.start() : word.end()]) > width:
            ends.append(word.start())
            used = 0
        for offset in range(*word.span()):
            if used and used + ems[offset] > width:
                ends.append(offset)
                used = 0
            used += ems[offset]
    return [*ends, len(ems)]


def height(text: Text, width: float, points: float) -> float:
    """Return the height of `text` when it is wrapped to `width`, in a font of size `points`."""
    return len(breaks(text, width, points)) * points * LEADING


def split(text: Text, width: float, points: float, most: float) -> list[Text]:
    """Split `text` into parts that are each at most `most` high."""
    lines = max(1, int(most / points / LEADING))
    line_ends = breaks(text, width, points)[:-1]
    cuts = line_ends[lines - 1 :: lines]
    cuts.reverse()  # so that `pop` gives the next one
    parts: list[list[Span]] = [[]]
    start = 0
    for span in (part for part in text if isinstance(part, Span)):
        taken = 0
        while cuts and cuts[-1] <= start + len(span.text):
            cut = cuts.pop() - start
            parts[-1].append(replace(span, text=span.text[taken:cut].removesuffix("\n")))
            parts.append([])
            taken = cut
        parts[-1].append(replace(span, text=span.text[taken:]))
        start += len(span.text)
    return [tuple(part) for part in parts]


def _ems(span: Span) -> Iterator[float]:
    for character in span.text:
        if is_wide(character):
            yield 1.02 if character <= "\uffff" else 1.3
        elif span.code:
            yield 0.61
        else:
            yield _proportional_width(character) * (1.1 if span.bold else 1)


def _proportional_width(character: str) -> float:
    if character in _EMS:
        return _EMS[character]
    if character.isupper():
        return 0.74
    return 0.56 if character.isascii() else 0.65
