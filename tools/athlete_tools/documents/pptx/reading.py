"""Reads a PowerPoint deck: each slide's title, then its shapes from the top down, its notes and its comments."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

from athlete_tools.documents import ooxml
from athlete_tools.documents.markdown.output import pipe_table, placeholder
from athlete_tools.documents.ooxml import Element, Part, R, local_name
from athlete_tools.documents.page_ranges import chosen

SHAPES = ("{*}sp", "{*}grpSp", "{*}graphicFrame", "{*}pic", "{*}cxnSp", "{*}contentPart")
TITLES = ("title", "ctrTitle")
ROW = 180_000  # half a centimetre: shapes whose tops are this close stand side by side


def read(path: Path, pages: str | None = None) -> str:
    """Return the chosen slides as Markdown."""
    with ZipFile(path) as archive:
        deck = Part(archive).related("officeDocument")
        if deck is None or local_name(root := deck.parse()) != "presentation":
            raise ValueError("it holds no presentation")
        listed = root.findall("{*}sldIdLst/{*}sldId")
        layouts: dict[str, Element] = {}
        blocks = []
        for number in chosen(pages, len(listed)):
            blocks.append(f"## Slide {number}")
            part = deck.follow(listed[number - 1].get(f"{R}id"))
            blocks += Slide(part, layouts).blocks() if part else ["[This slide is missing from the file.]"]
    return "\n\n".join(filter(None, blocks)) or "[no slides]"


class Slide:
    """Converts one slide to Markdown. `layouts` caches the parsed layouts and masters of the deck."""

    def __init__(self, part: Part, layouts: dict[str, Element]) -> None:
        self._part = part
        self._layouts = layouts

    def blocks(self) -> Iterator[str]:
        """Yield the slide's shapes in reading order, then its notes and comments."""
        root = self._part.parse()
        if root.get("show") in ("0", "false"):
            yield "[hidden slide]"
        for tree in root.iterfind("{*}cSld/{*}spTree"):
            yield from self._group(tree)
        if notes := self._part.related("notesSlide"):
            shapes = (shape for shape in notes.parse().iter("{*}sp") if _slot(shape).get("type") in ("body", None))
            if text := "\n".join(filter(None, (_text(shape, notes) for shape in shapes))):
                yield f"Notes: {text}"
        if comments := self._part.related("comments"):
            for comment in comments.parse().iter("{*}text", "{*}txBody"):
                yield placeholder("comment", _text(comment, comments) or comment.text or "")

    def _group(self, group: Element) -> Iterator[str]:
        """Yield the text of a group's shapes: titles first, then row by row from left to right."""
        shapes = list(group.iterchildren(*SHAPES))
        order = []
        row = -(1 << 62)
        for top, left, index in sorted((*self._place(shape), index) for index, shape in enumerate(shapes)):
            row = top if top - row > ROW else row
            order.append((_slot(shapes[index]).get("type") not in TITLES, row, left, index))
        for *_, index in sorted(order):
            yield from self._shape(shapes[index])

    def _place(self, shape: Element) -> tuple[int, int]:
        """A shape's top and left. A placeholder that was not moved has them in the layout, or else in the master."""
        slot = _slot(shape)
        offset = _offset(shape)
        part = self._part
        for kind, key in (("slideLayout", "idx"), ("slideMaster", "type")):
            if offset is not None or not slot:
                break
            inherited = part.related(kind)
            if inherited is None:
                break
            part = inherited
            if part.name not in self._layouts:
                self._layouts[part.name] = part.parse()
            models = (each for each in self._layouts[part.name].iter("{*}sp") if _slot(each).get(key) == slot[key])
            offset = next(map(_offset, models), None)
        return (0, 0) if offset is None else (int(float(offset.get("y", 0))), int(float(offset.get("x", 0))))

    def _shape(self, shape: Element) -> Iterator[str]:
        names = shape.find("*/{*}cNvPr")
        description = "" if names is None else names.get("descr") or names.get("title", "")
        slot = _slot(shape)
        match local_name(shape):
            case "grpSp":
                yield from self._group(shape)
            case "pic":
                played = shape.find(".//{*}videoFile") is not None or shape.find(".//{*}audioFile") is not None
                yield placeholder("video or sound" if played else "image", description)
            case "contentPart":
                yield placeholder("ink")
            case "graphicFrame":
                yield from (self._graphic(item, description) for item in shape.iterfind("{*}graphic/{*}graphicData/*"))
            case _ if slot.get("type") in TITLES:
                if title := " ".join(_text(shape, self._part).split()):
                    yield f"### {title}"
            case _:
                yield _text(shape, self._part, bulleted=slot.get("type") == "body")

    def _graphic(self, item: Element, description: str) -> str:
        match local_name(item):
            case "tbl" if rows := item.findall("{*}tr"):
                return pipe_table([[self._cell(cell) for cell in row.iterfind("{*}tc")] for row in rows])
            case "chart" if part := self._part.follow(item.get(f"{R}id")):
                return ooxml.chart(part)
            case "relIds" if part := self._part.follow(item.get(f"{R}dm")):
                return ooxml.diagram(part)
            case _:
                return placeholder("embedded object, not read", description or item.get("progId", ""))

    def _cell(self, cell: Element) -> str:
        covered = {cell.get("hMerge"), cell.get("vMerge")} & {"1", "true"}
        return "" if covered else _text(cell, self._part)


def _slot(shape: Element) -> dict[str, str]:
    """The type and index of the layout's placeholder that a shape fills, if any."""
    slot = shape.find("*/{*}nvPr/{*}ph")
    return {} if slot is None else {"type": slot.get("type", "body"), "idx": slot.get("idx", "0")}


def _offset(shape: Element) -> Element | None:
    return next(iter(shape.findall("*/{*}xfrm/{*}off") or shape.findall("{*}xfrm/{*}off")), None)


def _text(holder: Element, part: Part, bulleted: bool = False) -> str:
    lines = []
    counts: Counter[int] = Counter()
    for paragraph in holder.iter("{*}p"):
        if not (text := "".join(_run(run, part) for run in paragraph).strip()):
            continue
        style = paragraph.find("{*}pPr")
        level = 0 if style is None else min(int(style.get("lvl", 0)), 8)
        marks = {} if style is None else {local_name(each): each for each in style}
        numbered = "buAutoNum" in marks
        deepest_kept = level if numbered else level - 1
        counts = Counter({depth: count for depth, count in counts.items() if depth <= deepest_kept})
        if numbered:
            text = f"{'   ' * level}{int(marks['buAutoNum'].get('startAt', 1)) + counts[level]}. {text}"
            counts[level] += 1
        elif "buChar" in marks or "buBlip" in marks or (bulleted and "buNone" not in marks):
            text = f"{'   ' * level}- {text}"
        lines.append(text)
    return "\n".join(lines)


def _run(run: Element, part: Part) -> str:
    if local_name(run) == "br":
        return "\n"
    if run.get("type") == "slidenum":
        return ""
    if local_name(run) == "m":
        return f"${ooxml.equation(run)}$"
    text = run.findtext("{*}t") or ""
    link = run.find("{*}rPr/{*}hlinkClick")
    if text.strip() and (style := run.find("{*}rPr")) is not None and (shift := style.get("baseline", "").strip("0%")):
        text = f"<sub>{text}</sub>" if shift.startswith("-") else f"<sup>{text}</sup>"
    address = "" if link is None or link.get("action") else part.target(link.get(f"{R}id"))
    return f"[{text}]({address})" if address and address != text else text
