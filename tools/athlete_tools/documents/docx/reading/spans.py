"""Stretches of text inside a paragraph, and their Markdown."""

import re
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from athlete_tools.documents.docx.reading.markup import OFF, W, child, local_values
from athlete_tools.documents.docx.reading.styles import Styles
from athlete_tools.documents.markdown.output import placeholder
from athlete_tools.documents.ooxml import Element

MARKS = {"b": "**{}**", "i": "*{}*", "strike": "~~{}~~", "dstrike": "~~{}~~", "vanish": "[hidden: {}]"}
POSITIONS = {"superscript": "<sup>{}</sup>", "subscript": "<sub>{}</sub>"}
RAISED = 6  # half-points; converters write a superscript as raised text
PRIVATE_USE = re.compile("[\uf020-\uf0ff]")
SYMBOLS = {
    "Symbol": dict(
        zip(
            " abcdefghijklmnpqrstuwxyzDFGLPQSWY-£¥®°±³´·¸¹»ÒÓÔÖ",
            " αβχδεφγηιϕκλμνπθρστυωξψζΔΦΓΛΠΘΣΩΨ−≤∞→°±≥×•÷≠≈®©™√",
            strict=True,
        )
    ),
    "Wingdings": dict(zip("lnoqx§¨ßàèûüýþ", "●■☐☐☒▪☐←→→✗✓☒☑", strict=True)),
    "Wingdings 2": dict(zip("OPQRST£", "✗✓☒☑☒☒☐", strict=True)),
}


class Span(NamedTuple):
    """Text in one style. `marks` are the Markdown templates that it goes through."""

    text: str
    marks: tuple[str, ...] = ()
    link: str = ""


def marks_of(properties: Element | None, styles: Styles) -> tuple[str, ...]:
    """Return the Markdown templates, such as `**{}**`, for a run's formatting, innermost first."""
    if properties is None:
        return ()
    own = local_values(properties)
    if style_id := own.get("rStyle"):
        own = {name: styles.value(style_id, "rPr", name) for name in (*MARKS, "vertAlign")} | own
    marks = tuple(mark for name, mark in MARKS.items() if own.get(name) and own[name] not in OFF)
    position = POSITIONS.get(own.get("vertAlign", ""))
    if not position and own.get("position", "").isdecimal() and int(own["position"]) >= RAISED:
        position = POSITIONS["superscript"]
    return (position, *marks) if position else marks


def symbol(element: Element) -> str:
    """Convert a sign from a symbol font to Unicode. Its code alone would read as some unrelated letter."""
    font = element.get(f"{W}font", "")
    code = int(element.get(f"{W}char", "20"), 16)
    return _sign(font, code) if code <= 0xFF or 0xF000 <= code <= 0xF0FF else chr(code)


def legible(text: str, run: Element) -> str:
    """Replace the private-use characters in a run's text with the signs that its symbol font shows."""

    def sign(found: re.Match[str]) -> str:
        fonts = child(run, "rPr", "rFonts")
        return _sign("" if fonts is None else fonts.get(f"{W}ascii", ""), ord(found[0]))

    return PRIVATE_USE.sub(sign, text)


def _sign(font: str, code: int) -> str:
    return SYMBOLS.get(font, {}).get(chr(code & 0xFF)) or placeholder("symbol", f"{font} {code:04X}")


def markdown(spans: Iterable[Span]) -> str:
    """Convert spans to Markdown.

    Word cuts text into runs at every edit, so neighbours that look alike are joined first.
    """
    pieces = []
    for link, linked in groupby(spans, attrgetter("link")):
        alike = groupby(linked, attrgetter("marks"))
        text = "".join(_marked("".join(span.text for span in group), marks) for marks, group in alike)
        pieces.append(f"[{text}]({link.replace(' ', '%20')})" if link and text.strip() != link else text)
    return "".join(pieces)


def _marked(text: str, marks: tuple[str, ...]) -> str:
    if not marks or not (words := text.strip()):
        return text
    before, _, after = text.partition(words)
    for mark in marks:
        words = mark.format(words)
    return before + words + after
