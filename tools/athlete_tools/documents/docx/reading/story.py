"""Turns one flow of text (the body, a header, a note) into Markdown."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from athlete_tools.documents.docx.reading.markup import W, child, is_on, value
from athlete_tools.documents.docx.reading.numbering import Numbering
from athlete_tools.documents.docx.reading.references import References
from athlete_tools.documents.docx.reading.spans import Span, legible, markdown, marks_of, symbol
from athlete_tools.documents.docx.reading.styles import Styles
from athlete_tools.documents.docx.reading.tables import grid, html_table, members
from athlete_tools.documents.markdown.output import pipe_table, placeholder
from athlete_tools.documents.ooxml import Element, Part, R, chart, diagram, equation, local_name

CHARACTERS = {"tab": "\t", "ptab": "\t", "br": "\n", "cr": "\n", "noBreakHyphen": "-"}
HYPERLINK = re.compile(r'\s*HYPERLINK\s+(?:"([^"]+)"|([^\s\\"]+))(?:.*\\l\s+"([^"]+)")?', re.IGNORECASE)


@dataclass(frozen=True)
class Story:
    """Converts one flow of text, which Word calls a story."""

    part: Part
    styles: Styles
    numbering: Numbering
    references: References
    in_table: bool = False

    def text(self, container: Element) -> str:
        """Return the paragraphs and tables inside an element as Markdown."""
        return ("\n" if self.in_table else "\n\n").join(filter(None, self._blocks(container)))

    def _blocks(self, container: Element) -> Iterator[str]:
        for element in container:
            match local_name(element):
                case "p":
                    yield from self._paragraph(element)
                case "tbl":
                    yield self._table(element)
                case "altChunk":
                    yield placeholder("embedded document", posixpath.basename(self.part.target(element.get(f"{R}id"))))
                case "oMath" | "oMathPara":
                    yield f"$${equation(element)}$$"
                case "commentRangeStart":
                    self.references.start_quote(element.get(f"{W}id", ""))
                case "commentRangeEnd":
                    self.references.end_quote(element.get(f"{W}id", ""))
                case name if not name.endswith("Pr"):
                    yield from self._blocks(element)

    def _paragraph(self, element: Element) -> Iterator[str]:
        properties = child(element, "pPr")
        style_id = value(properties, "pStyle")
        # An empty paragraph that only ends a section shows no number.
        only_a_break = len(element) == 1 and child(properties, "sectPr") is not None
        depth, label = (0, "") if only_a_break else self.numbering.advance(style_id, properties)
        paragraph = Paragraph(self)
        paragraph.read(element)
        self.references.add_to_quotes(" ")
        text = markdown(paragraph.spans).strip()
        if text or label not in ("", "-"):
            text = f"{label} {text}".strip()
            if not self.in_table and (level := self.styles.heading_level(style_id, properties)):
                yield f"{'#' * level} {' '.join(text.split())}"
            else:
                yield "   " * depth + text
        yield from paragraph.floats

    def _table(self, element: Element) -> str:
        cells = [cell for row in members(element, "tr") for cell in members(row, "tc")]
        if len(cells) == 1:  # A frame, which may hold pages of ordinary text.
            return self.text(cells[0])
        rows = grid(element, replace(self, in_table=True).text)
        if not rows:
            return ""
        return html_table(rows) if self.in_table else pipe_table(rows)


@dataclass
class Field:
    """A Word field that is being read. It has a start mark, an instruction, a result and an end mark."""

    instruction: str = ""
    in_result: bool = False


@dataclass
class Paragraph:
    """Collects the content of one paragraph."""

    story: Story
    spans: list[Span] = field(default_factory=list)
    floats: list[str] = field(default_factory=list)
    """The text boxes, charts and diagrams that are anchored here."""
    fields: list[Field] = field(default_factory=list)

    def read(self, parent: Element, marks: tuple[str, ...] = (), link: str = "") -> None:
        """Collect the text inside `parent`, under the formatting and the link that enclose it."""
        references = self.story.references
        for element in parent:
            match name := local_name(element):
                case "rPr":
                    marks = marks_of(element, self.story.styles)
                case "r":
                    self.read(element, (), link)
                case "t":
                    self._write(legible(element.text or "", parent), marks, link)
                case "pPr" | "sdtPr" | "sdtEndPr" | "rt":  # The last is a pronunciation guide above a word.
                    pass
                case "sym":
                    self._write(symbol(element), marks, link)
                case "symEx":
                    code = next(code for key, code in element.items() if key.endswith("char"))
                    self._write(chr(int(code, 16)), marks, link)
                case "hyperlink":
                    address = self.story.part.target(element.get(f"{R}id"))
                    self.read(element, marks, _address(address, element.get(f"{W}anchor")))
                case "fldSimple":
                    self.read(element, marks, _field_link(element.get(f"{W}instr", "")) or link)
                case "fldChar":
                    self._field_mark(element)
                case "instrText" if self.fields:
                    self.fields[-1].instruction += element.text or ""
                case "oMath" | "oMathPara" if "".join(element.itertext()).strip():
                    fence = "$" if name == "oMath" else "$$"
                    self._write(fence + equation(element) + fence)
                case "footnoteReference" | "endnoteReference":
                    kind = name.removesuffix("Reference")
                    self.spans.append(Span(references.cite_note(kind, element.get(f"{W}id", ""))))
                case "commentReference":
                    self.spans.append(Span(references.cite_comment(element.get(f"{W}id", ""))))
                case "commentRangeStart":
                    references.start_quote(element.get(f"{W}id", ""))
                case "commentRangeEnd":
                    references.end_quote(element.get(f"{W}id", ""))
                case "drawing" | "pict" | "object" | "contentPart":
                    self._drawing(element, link)
                case _ if name in CHARACTERS:
                    self._write(CHARACTERS[name], marks, link)
                case _:
                    self.read(element, marks, link)

    def _write(self, text: str, marks: tuple[str, ...] = (), link: str = "") -> None:
        for enclosing in self.fields:
            if not enclosing.in_result:
                return
            link = _field_link(enclosing.instruction) or link
        self.story.references.add_to_quotes(text)
        self.spans.append(Span(text, marks, link))

    def _field_mark(self, mark: Element) -> None:
        match mark.get(f"{W}fldCharType"):
            case "begin":
                self._write(_form_answer(child(mark, "ffData")))
                self.fields.append(Field())
            case "separate" if self.fields:
                self.fields[-1].in_result = True
            case "end" if self.fields:
                self.fields.pop()

    def _drawing(self, drawing: Element, link: str) -> None:
        before = len(self.spans), len(self.floats)
        description = _description(drawing.find("*/{*}docPr")) or _description(drawing.find("{*}shape"))
        if (embedded := drawing.find("{*}OLEObject")) is not None:
            self._write(placeholder("embedded object", f"{embedded.get('ProgID', '')} {description}"))
        else:
            self._shapes(drawing, description, link)
        if before == (len(self.spans), len(self.floats)):
            self._write(placeholder("embedded object" if drawing.tag == f"{W}object" else "drawing", description))

    def _shapes(self, parent: Element, description: str, link: str) -> None:
        part = self.story.part
        for element in parent:
            match local_name(element):
                case "txbxContent" if text := self.story.text(element):
                    self.floats.append(text)
                case "txbxContent":
                    pass
                case "pic":
                    self._write(placeholder("image", description or _description(element.find("*/{*}cNvPr"))), (), link)
                case "imagedata" if element.get(f"{R}id"):
                    self._write(placeholder("image", description or _description(parent)), (), link)
                case "textpath" if words := element.get("string"):
                    self.floats.append(words)
                case "p" if words := "".join(element.itertext("{*}t", with_tail=False)):
                    self.floats.append(words)
                case "chart" if data := part.follow(element.get(f"{R}id")):
                    self.floats.append(chart(data))
                case "relIds" if data := part.follow(element.get(f"{R}dm")):
                    self.floats.append(diagram(data))
                case _:
                    self._shapes(element, description, link)


def _description(shape: Element | None) -> str:
    return "" if shape is None else shape.get("descr") or shape.get("alt") or shape.get("title", "")


def _address(target: str, anchor: str | None) -> str:
    """Join a link's target and anchor. A link to a place in the document itself has no address worth showing."""
    return f"{target}#{anchor}" if target and anchor else target


def _field_link(instruction: str) -> str:
    found = HYPERLINK.match(instruction)
    return _address(found[1] or found[2], found[3]) if found else ""


def _form_answer(form: Element | None) -> str:
    """Return the state of a check box or a drop-down list. They keep it in the field's settings, not its result."""
    if (box := child(form, "checkBox")) is not None:
        return "☒" if is_on(box, "checked" if value(box, "checked") else "default") else "☐"
    if (menu := child(form, "ddList")) is not None:
        choices = dict(enumerate(map(value, menu.iterchildren(f"{W}listEntry"))))
        return choices.get(int(value(menu, "result") or value(menu, "default") or 0), "")
    return ""
