"""The styles that blocks are set in: a document's own where it has them, and ours where it does not."""

from importlib.resources import files

from docx.document import Document
from docx.oxml.ns import qn
from docx.oxml.parser import parse_xml

from athlete_tools.documents.docx.writing.markup import Element


def default_styles() -> Element:
    """Load Athlete's own styles from `styles.xml`."""
    return parse_xml((files("athlete_tools.documents.docx.writing") / "styles.xml").read_bytes())


class Styles(dict[str, str]):
    """Maps each style id in `styles.xml` to the document's own. A style that it lacks is added on first use."""

    def __init__(self, document: Document) -> None:
        self._sheet = document.styles.element
        self._ours = {style.get(qn("w:styleId")): style for style in default_styles()}

    def __missing__(self, key: str) -> str:
        style = self._ours[key]
        # Names are the same in every edition of Word, but ids are not: the Chinese one calls Heading 1 "1".
        theirs = {_name(own): own.styleId for own in self._sheet.style_lst}
        if _name(style) in theirs:
            self[key] = theirs[_name(style)]
            return self[key]
        self[key] = key
        while self[key] in theirs.values():
            self[key] += "0"
        style.set(qn("w:styleId"), self[key])
        for reference in style.iterchildren(qn("w:basedOn"), qn("w:next")):
            reference.set(qn("w:val"), self[reference.attrib[qn("w:val")]])
        self._sheet.append(style)
        return self[key]


def _name(style: Element) -> str:
    return "".join(name.attrib[qn("w:val")] for name in style.iterchildren(qn("w:name"))).lower()
