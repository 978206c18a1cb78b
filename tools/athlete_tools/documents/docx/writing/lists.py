"""The numbering definitions that make lists real lists."""

from itertools import count
from typing import Literal

from docx.document import Document
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.oxml.ns import nsdecls, qn
from docx.oxml.parser import parse_xml
from docx.parts.numbering import NumberingPart

from athlete_tools.documents.docx.writing.markup import add

Marker = Literal["bullet", "decimal", "none"]

LEVELS = 9
"""As many as Word has."""
STEP = 420
"""The indent of one level, in twips: two Chinese characters."""


class Numbering:
    """Adds list definitions to those that a document has."""

    def __init__(self, document: Document) -> None:
        if all(related.reltype != RELATIONSHIP_TYPE.NUMBERING for related in document.part.rels.values()):
            name = PackURI("/word/numbering.xml")
            empty = parse_xml(f"<w:numbering {nsdecls('w')}/>")
            part = NumberingPart(name, CONTENT_TYPE.WML_NUMBERING, empty, document.part.package)
            document.part.relate_to(part, RELATIONSHIP_TYPE.NUMBERING)
        self._root = document.part.numbering_part.element
        taken = self._root.xpath("w:num/@w:numId | w:abstractNum/@w:abstractNumId")
        self._ids = count(max(map(int, taken), default=0) + 1)
        self._shapes: dict[Marker, int] = {}
        # The schema wants this mark, which Word for Mac leaves, after every list.
        for mark in self._root.findall(qn("w:numIdMacAtCleanup")):
            self._root.remove(mark)

    def begin(self, marker: Marker, level: int, start: int | None) -> int:
        """Start a new list, and return its id."""
        if marker not in self._shapes:
            self._shapes[marker] = self._define(marker)
        number = next(self._ids)
        instance = add(self._root, "num", numId=number)
        add(instance, "abstractNumId", val=self._shapes[marker])
        if start is not None:
            add(add(instance, "lvlOverride", ilvl=level), "startOverride", val=start)
        return number

    def _define(self, marker: Marker) -> int:
        number = next(self._ids)
        shape = add(self._root, "abstractNum", abstractNumId=number)
        add(shape, "multiLevelType", val="hybridMultilevel")
        for level in range(LEVELS):
            entry = add(shape, "lvl", ilvl=level)
            add(entry, "start", val=1)
            add(entry, "numFmt", val="decimal" if marker == "decimal" else "bullet")
            if marker == "none":
                add(entry, "suff", val="nothing")
            add(entry, "lvlText", val={"bullet": "•◦▪"[level % 3], "decimal": f"%{level + 1}.", "none": ""}[marker])
            add(entry, "lvlJc", val="left")
            add(add(entry, "pPr"), "ind", left=STEP * (level + 1), hanging=STEP)
        if (first := self._root.find(qn("w:num"))) is not None:
            first.addprevious(shape)
        return number
