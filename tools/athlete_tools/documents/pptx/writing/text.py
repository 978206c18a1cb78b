"""What goes inside a text frame: paragraphs, bullets, runs and hyperlinks."""

from collections.abc import Sequence
from typing import Any

from lxml.etree import _Element as Element
from pptx.opc.constants import RELATIONSHIP_TYPE
from pptx.oxml.ns import qn
from pptx.util import Pt

from athlete_tools.documents.markdown.blocks import Span, Text, plain
from athlete_tools.documents.markdown.characters import has_wide
from athlete_tools.documents.pptx.writing.measure import LEADING
from athlete_tools.documents.pptx.writing.pieces import Line
from athlete_tools.documents.pptx.writing.theme import STEP, add, paint

_COLOURS = {"heading": "tx2", "quote": "accent3"}
_MOST_START = 32767


def paragraph(
    frame: Any, text: Text, points: float, align: str = "l", colour: str | None = None, inherited: bool = False
) -> None:
    """Make `text` the frame's one paragraph. If `inherited`, its size is left to the layout."""
    element = frame.paragraphs[0]._p
    _look(element, points, algn=align)
    _runs(frame, element, text, {} if inherited else {"sz": int(points * 100)}, colour)


def lines(frame: Any, body: Sequence[Line]) -> None:
    """Replace the frame's content with one paragraph for each line, with its bullet or number."""
    frame._txBody.clear_content()
    # PowerPoint counts on while items of a level state the same start. By depth: that start, and the next number.
    counts: dict[int, tuple[int, int]] = {}
    for line in body:
        element = frame._txBody.add_p()
        hang = 0 if line.marker is None else Pt(STEP + line.overhang)
        look = _look(element, line.points, marL=Pt(line.indent), indent=-hang, lvl=max(line.depth - 1, 0))
        add(add(look, "spcBef"), "spcPts", val=0 if line is body[0] else int(line.before * 100))
        start, following = counts.get(line.depth, (0, 0))
        counts = {depth: count for depth, count in counts.items() if depth < line.depth}
        text = line.text
        if line.marker and isinstance(line.marker, str):
            add(look, "buChar", char=line.marker)
        elif isinstance(line.marker, int) and 0 < line.marker <= _MOST_START:
            start = start if following == line.marker else line.marker
            counts[line.depth] = start, line.marker + 1
            add(look, "buAutoNum", type="arabicPeriod", startAt=start)
        else:
            add(look, "buNone")
            if isinstance(line.marker, int):
                text = (Span(f"{line.marker}.\t"), *text)
        shared = {"sz": int(line.points * 100), "i": int(line.look == "quote" and not has_wide(plain(text)))}
        _runs(frame, element, text, shared, _COLOURS.get(line.look))


def _look(element: Element, points: float, **attributes: object) -> Element:
    look = add(element, "pPr", **attributes)
    add(add(look, "lnSpc"), "spcPts", val=int(points * LEADING * 100))
    return look


def _runs(frame: Any, element: Element, text: Text, font: dict[str, int], colour: str | None) -> None:
    # The language decides the font of quotation marks, and where lines may break.
    shared = {**font, "lang": "zh-CN" if has_wide(plain(text)) else "en-US"}
    for span in (part for part in text if isinstance(part, Span)):
        styles = (("b", "1", span.bold), ("i", "1", span.italic), ("strike", "sngStrike", span.struck))
        for index, words in enumerate(span.text.split("\n")):
            if index:
                add(add(element, "br"), "rPr", **shared)
            if not words:
                continue
            run = add(element, "r")
            look = add(run, "rPr", **shared | {name: value for name, value, wanted in styles if wanted})
            if colour:
                paint(look, colour)
            if span.code:
                add(look, "latin", typeface="Consolas", pitchFamily=49)
            if span.link:
                key = frame.part.relate_to(span.link, RELATIONSHIP_TYPE.HYPERLINK, is_external=True)
                add(look, "hlinkClick").set(qn("r:id"), key)
            add(run, "t").text = words
    add(element, "endParaRPr", **shared)
