"""What goes inside a paragraph: runs, hyperlinks and pictures."""

import re
from collections.abc import Callable
from itertools import count, groupby
from pathlib import Path
from uuid import uuid4

from docx.document import Document
from docx.opc.constants import RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part
from docx.oxml.ns import qn
from docx.oxml.shape import CT_Inline
from docx.shared import Pt, Twips

from athlete_tools.documents.docx.writing.markup import Element, add
from athlete_tools.documents.docx.writing.styles import Styles
from athlete_tools.documents.images.pictures import Picture, load
from athlete_tools.documents.markdown.blocks import Image, Span, Text, plain
from athlete_tools.documents.markdown.characters import has_wide

_SHARED_PUNCTUATION = re.compile("[“”‘’…—·]")
_CONTROLS = {"\n": "br", "\t": "tab"}


class Typesetter:
    """Fills the paragraphs of one document. No picture gets taller than `height` twips."""

    def __init__(self, document: Document, styles: Styles, locate: Callable[[str], Path], height: int) -> None:
        self._part = document.part
        self._styles = styles
        self._locate = locate
        self._height = height
        self._pictures: dict[str, tuple[str, Picture]] = {}
        self._relationship_ids = (key for number in count(1) if (key := f"rId{number}") not in self._part.rels)
        self._shape_ids = count(self._part.next_id)

    def fill(self, paragraph: Element, text: Text, width: int, points: float | None = None) -> None:
        """Append `text` to a paragraph that is `width` twips wide, in its style's size unless `points` is given."""
        words = plain(text)
        chinese = bool(_SHARED_PUNCTUATION.search(words)) and has_wide(words)
        for link, parts in groupby(text, key=lambda part: part.link if isinstance(part, Span) else None):
            parent = paragraph
            if link:
                parent = add(paragraph, "hyperlink")
                parent.set(qn("r:id"), self._relate(RELATIONSHIP_TYPE.HYPERLINK, link))
            for part in parts:
                if isinstance(part, Span):
                    self._span(add(parent, "r"), part, chinese, points)
                else:
                    self._picture(add(parent, "r"), part, width)

    def _span(self, run: Element, span: Span, chinese: bool, points: float | None) -> None:
        look = add(run, "rPr")
        if span.link or span.code:
            add(look, "rStyle", val=self._styles["Hyperlink" if span.link else "InlineCode"])
        if chinese:  # Without the hint, Word takes quotation marks and dashes from the Latin font.
            add(look, "rFonts", hint="eastAsia")
        for tag, wanted in (("b", span.bold), ("i", span.italic), ("strike", span.struck)):
            if wanted:
                add(look, tag)
        if points:
            add(look, "sz", val=int(points * 2))
        for piece in re.split("([\n\t])", span.text):
            if piece in _CONTROLS:
                add(run, _CONTROLS[piece])
            elif piece:
                words = add(run, "t")
                words.text = piece
                words.set(qn("xml:space"), "preserve")

    def _picture(self, run: Element, image: Image, width: int) -> None:
        if image.source not in self._pictures:
            picture = load(image.source, self._locate)
            name = PackURI(f"/word/media/{uuid4().hex}.{picture.format}")
            part = Part(name, f"image/{picture.format}", picture.data, self._part.package)
            self._pictures[image.source] = self._relate(RELATIONSHIP_TYPE.IMAGE, part), picture
        key, picture = self._pictures[image.source]
        size = map(Pt, picture.fit(Twips(width).pt, Twips(self._height).pt))
        shape = CT_Inline.new_pic_inline(next(self._shape_ids), key, Path(image.source).name, *size)
        shape.docPr.set("descr", image.alt)
        shape.attrib.update({"distL": "0", "distR": "0"})  # LibreOffice would push it over the margin.
        add(run, "drawing").append(shape)

    def _relate(self, kind: str, target: Part | str) -> str:
        key = next(self._relationship_ids)
        self._part.load_rel(kind, target, key, is_external=isinstance(target, str))
        return key
