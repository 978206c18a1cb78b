"""Changes to a Word file: its text, or a section under a heading."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import accumulate, takewhile
from pathlib import Path

import docx
from docx.document import Document
from docx.opc.oxml import serialize_part_xml
from docx.opc.part import XmlPart
from docx.oxml.ns import qn
from docx.oxml.parser import OxmlElement, parse_xml

from athlete.errors import ToolError
from athlete_tools.documents.docx.reading.markup import value
from athlete_tools.documents.docx.reading.styles import Styles
from athlete_tools.documents.docx.writing.markup import Element, add
from athlete_tools.documents.docx.writing.renderer import Renderer
from athlete_tools.documents.formats import guarded
from athlete_tools.documents.markdown.blocks import Block, Heading, parse, plain
from athlete_tools.documents.markdown.characters import NOT_XML

_P = qn("w:p")
_T = qn("w:t")
_SECTION = qn("w:sectPr")
_CHARACTERS = {qn("w:tab"): "\t", qn("w:br"): "\n", qn("w:cr"): "\n", qn("w:noBreakHyphen"): "-"}
_STORIES = ("/header", "/footer", "/footnotes", "/endnotes")
_ANCHORS = ("bookmarkStart", "bookmarkEnd", "commentRangeStart", "commentRangeEnd", "commentReference")
_NUMBER = re.compile(r"^(?:\d+(?:\.\d+)*[.、]? |[一二三四五六七八九十]+、 ?)")


@dataclass(frozen=True)
class _Section:
    heading: Element
    level: int
    names: tuple[str, ...]
    """Of the sections around it, and last its own."""


def replace_text(path: Path, old: str, new: str | None) -> tuple[bytes, str]:
    """Replace text in the body, headers, footers and notes. Returns the changed file, and a report."""
    if not old or new is None or NOT_XML.search(new):
        raise ToolError("replace_text needs `old_string` and `new_string`, without control characters.")
    document = _open(path)
    count = _replace_in(document.element, old, new)
    for part in {link.target_part for link in document.part.rels.values() if link.reltype.endswith(_STORIES)}:
        root = part.element if isinstance(part, XmlPart) else parse_xml(part.blob)
        if found := _replace_in(root, old, new):
            part._blob = serialize_part_xml(root)  # python-docx keeps notes as bytes.
            count += found
    if not count:
        raise ToolError(f"{old[:80]!r} is not in {path.name}. Give the words of one paragraph, without Markdown marks.")
    return _saved(document), f"Replaced {count} occurrence(s)."


def edit(
    path: Path, action: str, heading: str, content: str | None, after: str, locate: Callable[[str], Path]
) -> tuple[bytes, str]:
    """Add, replace or extend a section, or append to the document. Returns the changed file, and a report."""
    blocks = parse(content or "")
    if content is None or (not blocks and action.startswith("append")):
        raise ToolError(f"{action} needs `content`, as Markdown.")
    if (after and action != "add_section") or (heading and action == "append"):
        raise ToolError("Only add_section takes `after`, and append takes no `heading`. Try append_to_section.")
    document = _open(path)
    renderer = Renderer(document, locate)
    sections = list(_sections(document))
    end = None
    report = ""
    if action == "add_section":
        (title,) = parse(f"# {' '.join(heading.lstrip('# ').split())}")
        if not isinstance(title, Heading) or not title.text:
            raise ToolError("add_section needs the new section's `heading`.")
        level = min((each.level for each in sections[1:]), default=1)
        if after:
            previous = _find(after, sections)
            level = previous.level
            _, end = _extent(previous, sections)
        blocks = (replace(title, level=level), *_nested(blocks, plain(title.text), level))
    elif action != "append":
        section = _find(heading, sections)
        body, end = _extent(section, sections)
        blocks = _nested(blocks, section.names[-1], section.level)
        if action == "replace_section":
            report = _clear(section, body)
    renderer.insert(blocks, before=end)
    return _saved(document), report


def _open(path: Path) -> Document:
    if path.suffix.lower() != ".docx":
        raise ToolError(f"{path.name} is not a .docx file. Read it, and write a new one with write_docx.")
    with guarded(path):
        return docx.Document(str(path))


def _saved(document: Document) -> bytes:
    file = BytesIO()
    document.save(file)
    return file.getvalue()


def _pieces(paragraph: Element) -> list[Element]:
    """Return the elements of a paragraph's text, without deleted words and the paragraphs of its text boxes."""
    return [
        piece
        for run in paragraph.iter(qn("w:r"))
        if next(run.iterancestors(_P, qn("w:del"), qn("w:moveFrom"))) is paragraph
        for piece in run.iterchildren(_T, *_CHARACTERS)
    ]


def _text(piece: Element) -> str:
    return _CHARACTERS.get(str(piece.tag)) or piece.text or ""


def _replace_in(root: Element, old: str, new: str) -> int:
    """Replace text under `root`, and return the number of matches.

    New words take the look of the first that they replace. Words that stay keep their own.
    """
    pattern = re.compile("[ \xa0]".join(map(re.escape, re.split("[ \xa0]", old))))
    head = _shared(old, new)
    tail = _shared(old[head:][::-1], new[head:][::-1])
    if head + tail == len(old):  # A pure insertion needs one old letter to take its look from.
        if head:
            head -= 1
        else:
            tail -= 1
    count = 0
    for paragraph in list(root.iter(_P)):
        pieces = _pieces(paragraph)
        texts = list(map(_text, pieces))
        if not (matches := list(pattern.finditer("".join(texts)))):
            continue
        starts = [0, *accumulate(map(len, texts))]
        letters = list("".join(texts))
        touched: set[int] = set()
        for match in matches:
            first = match.start() + head
            end = match.end() - tail
            letters[first:end] = [new[head : len(new) - tail], *[""] * (end - first - 1)]
            touched.update(range(bisect_right(starts, first) - 1, bisect_right(starts, end - 1)))
        for index in touched:
            _rewrite(pieces[index], "".join(letters[starts[index] : starts[index + 1]]))
        if next(paragraph.iterancestors("{*}Fallback"), None) is None:  # A text box is stored twice.
            count += len(matches)
    return count


def _shared(one: str, other: str) -> int:
    """How many letters both start with."""
    count = 0
    while count < min(len(one), len(other)) and one[count] == other[count]:
        count += 1
    return count


def _rewrite(piece: Element, text: str) -> None:
    for part in filter(None, re.split("([\n\t])", text)):
        element = OxmlElement({"\n": "w:br", "\t": "w:tab"}.get(part, "w:t"))
        if element.tag == _T:
            element.text = part
            element.set(qn("xml:space"), "preserve")
        piece.addprevious(element)
    _detach(piece)


def _detach(element: Element) -> None:
    if (parent := element.getparent()) is not None:
        parent.remove(element)


def _sections(document: Document) -> Iterator[_Section]:
    styles = Styles(document.styles.element)
    around: list[_Section] = []
    for paragraph in document.element.body.xpath(".//w:p[not(ancestor::w:tc or ancestor::w:p)]"):
        look = paragraph.find(qn("w:pPr"))
        level = styles.heading_level(value(look, "pStyle"), look)
        if level and (name := " ".join("".join(map(_text, _pieces(paragraph))).split())):
            around = [each for each in around if each.level < level]
            around.append(_Section(paragraph, level, (*(each.names[-1] for each in around), name)))
            yield around[-1]


def _key(heading: str) -> str:
    return " ".join(heading.lstrip("# ").split()).casefold()


def _paths(section: _Section) -> list[str]:
    """Return the ways to name a section: `a > b > c`, `b > c` and `c`."""
    return [_key(" > ".join(section.names[start:])) for start in range(len(section.names))]


def _find(heading: str, sections: list[_Section]) -> _Section:
    """Find a section by its name, as `Chapter > Name`, or as `Name [2]`.

    A heading's number may be Word's own, and so not in its text.
    """
    wanted = _key(heading)
    labels = [f"{' > '.join(section.names)} [{number}]" for number, section in enumerate(sections, 1)]
    found = [section for section in sections if wanted in _paths(section)]
    if not found:
        unnumbered = _NUMBER.sub("", wanted)
        found = [section for section in sections if _NUMBER.sub("", _key(section.names[-1])) == unnumbered]
    if not found and " [" in wanted:
        found = [section for section, label in zip(sections, labels, strict=True) if _key(label).endswith(wanted)]
    if len(found) == 1:
        return found[0]
    if not sections:
        raise ToolError("The document has no headings. Use replace_text or append.")
    problem = f"{len(found)} headings match" if found else "No heading matches"
    raise ToolError(f"{problem} {heading!r}. Give one of: {'; '.join(labels)}.")


def _extent(section: _Section, sections: list[_Section]) -> tuple[list[Element], Element]:
    """Return the elements under a heading, and the element after them. Breaks at the end belong to what follows."""
    peers = [each.heading for each in sections if each.level <= section.level]
    stops = {element for heading in peers for element in (heading, *heading.iterancestors())}
    body = list(takewhile(lambda each: each not in stops and each.tag != _SECTION, section.heading.itersiblings()))
    while body and _is_blank(body[-1]):
        body.pop()
    last = body[-1] if body else section.heading
    _split_off_break(last)
    if (end := last.getnext()) is None:  # The end of a content control.
        end = OxmlElement("w:p")
        last.addnext(end)
    return body, end


def _is_blank(block: Element) -> bool:
    content = (_T, "{*}tbl", "{*}drawing", "{*}pict", "{*}object", "{*}oMath")
    return next(block.iter(*content), None) is None


def _split_off_break(block: Element) -> None:
    """Move a section break out of a paragraph into one of its own, so that it stays if the text is removed."""
    for setup in reversed(block.findall(f".//{qn('w:pPr')}/{_SECTION}")):
        holder = OxmlElement("w:p")
        block.addnext(holder)
        add(holder, "pPr").append(setup)


def _clear(section: _Section, body: list[Element]) -> str:
    """Remove a section's body, and say what was removed.

    Comments and bookmarks move to the heading, so that none is lost and no reference breaks.
    """
    for block in body:
        _split_off_break(block)
        for anchor in list(block.iter(*(qn(f"w:{name}") for name in _ANCHORS))):
            parent = add(section.heading, "r") if anchor.tag == qn("w:commentReference") else section.heading
            parent.append(anchor)
        if block.getparent() is not section.heading:
            _detach(block)
    removed = []
    for kind, tag in (("paragraph", "w:p"), ("table", "w:tbl"), ("picture", "w:drawing")):
        if count := sum(1 for block in body for _ in block.iter(qn(tag))):
            removed.append(f"{count} {kind}(s)")
    return f"Removed {', '.join(removed) or 'nothing'}."


def _nested(blocks: Sequence[Block], name: str, level: int) -> tuple[Block, ...]:
    """Fit blocks under a heading: drop a repeat of that heading, and move their own headings below its level."""
    if blocks and isinstance(blocks[0], Heading) and _key(plain(blocks[0].text)) == _key(name):
        blocks = blocks[1:]
    shift = level + 1 - min((block.level for block in blocks if isinstance(block, Heading)), default=0)
    return tuple(replace(b, level=min(b.level + shift, 6)) if isinstance(b, Heading) else b for b in blocks)
