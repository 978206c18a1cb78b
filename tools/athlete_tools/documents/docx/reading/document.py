"""Puts a document together: headers and footers, the body, then notes and comments."""

from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

from lxml import etree

from athlete.errors import ToolError
from athlete_tools.documents.docx.reading.markup import W, is_on
from athlete_tools.documents.docx.reading.numbering import Numbering
from athlete_tools.documents.docx.reading.references import References
from athlete_tools.documents.docx.reading.revisions import accept_changes
from athlete_tools.documents.docx.reading.story import Story
from athlete_tools.documents.docx.reading.styles import Styles
from athlete_tools.documents.docx.reading.tables import ABOVE, LEFT
from athlete_tools.documents.ooxml import Element, Part, R

W14 = "{http://schemas.microsoft.com/office/word/2010/wordml}"
W15 = "{http://schemas.microsoft.com/office/word/2012/wordml}"
TRACKED = "[This document has tracked changes. It is shown as if all of them were accepted.]"
MERGED = f"[In tables, {LEFT} and {ABOVE} mark a cell that is merged with the one to its left or above it.]"


def read(path: Path) -> str:
    """Return the whole of a .docx file as Markdown."""
    with ZipFile(path) as archive:
        main = Part(archive).related("officeDocument")
        if main is None or (root := main.parse()).tag != f"{W}document":
            raise ToolError(f"{path.name} holds no Word document. Find its real format and rename it to match.")
        return Document(main).markdown(root)


class Document:
    """Converts the parts of one Word document, which share styles, lists and note numbers."""

    def __init__(self, main: Part) -> None:
        self._main = main
        self._styles = Styles(self._side_part("styles"))
        self._lists = self._side_part("numbering")
        self._references = References()
        self._tracked = False
        self._merged = False

    def markdown(self, root: Element) -> str:
        body = self._open(self._main, root).text(root)
        margins = dict.fromkeys(self._headers_and_footers(root))
        notes = [*self._notes("footnote"), *self._notes("endnote"), *self._comments()]
        legend = []
        if self._tracked:
            legend.append(TRACKED)
        if self._merged:
            legend.append(MERGED)
        return "\n\n".join(filter(None, [*legend, *margins, body, *notes]))

    def _side_part(self, kind: str) -> Element:
        part = self._main.related(kind)
        return part.parse() if part else etree.Element(kind)

    def _open(self, part: Part, root: Element) -> Story:
        self._tracked |= accept_changes(root)
        self._merged |= next(root.iter(f"{W}gridSpan", f"{W}vMerge", f"{W}hMerge"), None) is not None
        return Story(part, self._styles, Numbering(self._lists, self._styles), self._references)

    def _headers_and_footers(self, body: Element) -> Iterator[str]:
        """Yield each header and footer with a label.

        Word keeps the text of a first-page or even-page header that has been switched off.
        """
        sections = list(body.iter(f"{W}sectPr"))
        first = any(is_on(section, "titlePg") for section in sections)
        even = is_on(self._side_part("settings"), "evenAndOddHeaders")
        pages = {"first": ", first page" if first else ", not shown", "even": ", even pages" if even else ", not shown"}
        for kind in ("header", "footer"):
            for reference in body.iter(f"{W}{kind}Reference"):
                if part := self._main.follow(reference.get(f"{R}id")):
                    root = part.parse()
                    if text := self._open(part, root).text(root):
                        yield _labelled(f"[{kind}{pages.get(reference.get(f'{W}type', ''), '')}]", text)

    def _notes(self, kind: str) -> Iterator[str]:
        """Yield the footnotes or endnotes that the text cites. The others are separators, or went with deleted text."""
        if part := self._main.related(f"{kind}s"):
            root = part.parse()
            story = self._open(part, root)
            notes = {note.get(f"{W}id"): note for note in root}
            for note_id, label in list(self._references.notes[kind].items()):
                if note_id in notes:
                    yield _labelled(f"{label}:", story.text(notes[note_id]))

    def _comments(self) -> Iterator[str]:
        if not (part := self._main.related("comments")):
            return
        root = part.parse()
        story = self._open(part, root)
        states = {state.get(f"{W15}paraId"): state for state in self._side_part("commentsExtended")}
        for comment in root:
            comment_id = comment.get(f"{W}id", "")
            label = [self._references.cite_comment(comment_id), comment.get(f"{W}author") or "Someone"]
            for paragraph in comment.iter(f"{W}p"):
                if (state := states.get(paragraph.get(f"{W14}paraId"))) is not None:
                    if state.get(f"{W15}paraIdParent"):
                        label.append("(reply)")
                    if state.get(f"{W15}done") in ("1", "true"):
                        label.append("(resolved)")
            if quote := self._references.quote(comment_id):
                label.append(f'on "{quote}"')
            yield _labelled(" ".join(label) + ":", story.text(comment))


def _labelled(label: str, text: str) -> str:
    """Put a label before text, and indent the further lines to show how far the label reaches."""
    lead = "\n" if text.startswith("|") else " "
    return label + (lead + text).replace("\n", "\n    ").replace("\n    \n", "\n\n")
