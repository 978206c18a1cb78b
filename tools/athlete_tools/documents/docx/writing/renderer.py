"""Draws Markdown blocks into a new or an existing Word document."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from docx.document import Document
from docx.oxml.ns import qn
from docx.oxml.parser import OxmlElement
from docx.shared import Length, Mm, Twips

from athlete_tools.documents.docx.writing import tables
from athlete_tools.documents.docx.writing.lists import LEVELS, STEP, Marker, Numbering
from athlete_tools.documents.docx.writing.markup import Element, add
from athlete_tools.documents.docx.writing.styles import Styles
from athlete_tools.documents.docx.writing.text import Typesetter
from athlete_tools.documents.markdown.blocks import (
    Block,
    Code,
    Heading,
    Image,
    List,
    Paragraph,
    Quote,
    Rule,
    Span,
    Table,
    Text,
)

_BOXES = {False: "☐", True: "☒"}
_CODE_INSET = 120  # Twips; the indent of the Code Block style, which keeps its frame inside the margins.


@dataclass(frozen=True, slots=True)
class _Place:
    """Where blocks go, and what the lists and quotes around them make of them."""

    before: Element
    style: str = "Normal"
    indent: int = 0
    level: int = 0


class Renderer:
    """Draws blocks in the document's own styles, sized for its last section. A heading of level 0 is the title."""

    def __init__(self, document: Document, locate: Callable[[str], Path]) -> None:
        self._end = document.element.body.get_or_add_sectPr()
        page = document.sections[-1]
        self._width = _between(page.page_width or Mm(210), page.left_margin, page.right_margin)
        height = _between(page.page_height or Mm(297), page.top_margin, page.bottom_margin)
        self._styles = Styles(document)
        self._numbering = Numbering(document)
        # A figure leaves room on its page for a heading and a caption.
        self._typesetter = Typesetter(document, self._styles, locate, height * 4 // 5)

    def insert(self, blocks: Sequence[Block], before: Element | None = None) -> None:
        """Put `blocks` before an element of the body, or at its end."""
        place = _Place(self._end if before is None else before)
        self._blocks(blocks, place)
        if place.before.tag != qn("w:p"):
            self._close_table(place)

    def _blocks(self, blocks: Sequence[Block], place: _Place) -> None:
        for block in blocks:
            match block:
                case Heading(level, text):
                    self._paragraph(text, place, f"Heading{level}" if level else "Title")
                case Paragraph(text):
                    self._paragraph(text, place, place.style)
                case List():
                    self._list(block, place)
                case Table():
                    self._close_table(place)
                    room = self._width - place.indent
                    tables.draw(_new("w:tbl", place), block, place.indent, room, self._styles, self._typesetter)
                case Image(alt=alt):
                    self._paragraph((block,), place, "CaptionedFigure" if alt else "Figure")
                    if alt:
                        self._paragraph((Span(alt),), place, "Caption")
                case Code(code):
                    inset = self._indented(place, _CODE_INSET) if place.indent else place
                    self._paragraph((Span(code),), inset, "CodeBlock")
                case Quote(quoted):
                    self._blocks(quoted, replace(self._indented(place, STEP), style="Quote"))
                case Rule():
                    self._paragraph((), place, "HorizontalRule")

    def _list(self, block: List, place: _Place) -> None:
        level = min(place.level, LEVELS - 1)
        style = "Quote" if place.style == "Quote" else "ListParagraph"
        inside = replace(self._indented(place, STEP), style=style, level=level + 1)
        numbers: dict[Marker, int] = {}
        for item in block.items:
            text, rest = item.split()
            marker: Marker = "bullet" if block.start is None else "decimal"
            if item.checked is not None:
                # The box is text, so that its state can be edited and read back. It stands in for a bullet.
                gap = " "
                if marker == "bullet":
                    marker = "none"
                    gap = "\t"
                text = (Span(_BOXES[item.checked] + gap), *text)
            if marker not in numbers:
                numbers[marker] = self._numbering.begin(marker, level, block.start)
            self._paragraph(text, inside, style, numbers[marker])
            self._blocks(rest, inside)

    def _paragraph(self, text: Text, place: _Place, style: str, list_id: int | None = None) -> None:
        paragraph = _new("w:p", place)
        look = add(paragraph, "pPr")
        add(look, "pStyle", val=self._styles[style])
        if list_id:
            numbering = add(look, "numPr")
            add(numbering, "ilvl", val=place.level - 1)
            add(numbering, "numId", val=list_id)
            if place.indent != STEP * place.level:
                add(look, "ind", left=place.indent, hanging=STEP)
        elif place.indent:
            add(look, "ind", left=place.indent)
        self._typesetter.fill(paragraph, text, self._width - place.indent)

    def _close_table(self, place: _Place) -> None:
        """Add an empty paragraph if a table comes just before.

        Word joins tables that touch, and wants a paragraph after the last.
        """
        previous = place.before.getprevious()
        if previous is not None and previous.tag == qn("w:tbl"):
            self._paragraph((), place, "TableText")

    def _indented(self, place: _Place, by: int) -> _Place:
        return replace(place, indent=min(place.indent + by, self._width * 2 // 3))


def _new(tag: str, place: _Place) -> Element:
    element = OxmlElement(tag)
    place.before.addprevious(element)
    return element


def _between(page: Length, *margins: Length | None) -> int:
    return (page - sum(Mm(25) if margin is None else margin for margin in margins)) // Twips(1)
