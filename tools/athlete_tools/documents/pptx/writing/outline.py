"""Decides which slides a text makes, and what goes on each."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise, zip_longest

from athlete_tools.documents.markdown.blocks import Block, Code, Heading, Image, Paragraph, Rule, Span, Text, plain
from athlete_tools.documents.markdown.characters import has_wide
from athlete_tools.documents.pptx.writing import pieces, theme
from athlete_tools.documents.pptx.writing.pieces import Line, Piece

_SIZES = (theme.POINTS, 20, 18)


@dataclass(frozen=True, slots=True)
class Page:
    """The content of one slide. `beside` is a picture to the right of the body."""

    layout: str
    title: Text
    body: Sequence[Piece] = ()
    beside: Image | None = None
    notes: str = ""


@dataclass(slots=True)
class _Topic:
    heading: Heading | None = None
    blocks: list[Block] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def pages(blocks: Sequence[Block]) -> Iterator[Page]:
    """Divide blocks into slides. A heading of level 0 makes the title slide."""
    for topic in _topics(blocks):
        title = topic.heading.text if topic.heading else ()
        body = [*topic.blocks, *pieces.images(title)]
        notes = "\n\n".join(topic.notes)
        if topic.heading and (topic.heading.level == 0 or not body):
            subtitle = pieces.cut(body, theme.BODY, theme.POINTS)
            words = all(isinstance(block, Paragraph) for block in body) and all(isinstance(p, Line) for p in subtitle)
            fits = words and pieces.height(subtitle, theme.SUBTITLE.width) <= theme.SUBTITLE.height
            layout = theme.SECTION if topic.heading.level else theme.COVER
            yield Page(layout, title, subtitle if fits else (), notes=notes)
            if fits:
                continue
            notes = ""
        for index, (part, beside) in enumerate(_distribute(body)):
            if index == 0:
                yield Page(_layout(part, beside), title, part, beside, notes)
            else:
                yield Page(_layout(part, beside), _continued(title), part, beside)


def _layout(body: Sequence[Piece], beside: Image | None) -> str:
    if beside:
        return theme.TWO
    if body and isinstance(body[0], Line) and body[0].look != "code":
        return theme.CONTENT
    return theme.TITLE_ONLY


def _continued(title: Text) -> Text:
    if not title:
        return ()
    return (*title, Span("（续）" if has_wide(plain(title)) else " (cont.)"))


def _topics(blocks: Sequence[Block]) -> list[_Topic]:
    """Group blocks under the headings that start slides.

    As in pandoc, headings under the highest level that has content of its own are subheadings on a slide.
    """
    shown = [block for block in blocks if not _is_notes(block)]
    filled = (a.level for a, b in pairwise(shown) if isinstance(a, Heading) and not isinstance(b, Heading | Rule))
    slide_level = min(filter(None, filled), default=6)
    topics = [_Topic()]
    for block, following in zip_longest(blocks, blocks[1:]):
        topic = topics[-1]
        under_title = topic.heading and topic.heading.level == 0 and not topic.blocks
        match block:
            case Rule():
                topics.append(_Topic())
            case Code(text) if _is_notes(block):
                topic.notes.append(text)
            case Heading(_, text) if under_title and isinstance(following, Rule):
                topic.blocks.append(Paragraph(text))
            case Heading(level) if level <= slide_level or not topic.heading or topic.heading.level == 0:
                topics.append(_Topic(block))
            case _:
                topic.blocks.append(block)
    return [topic for topic in topics if topic.heading or topic.blocks or topic.notes]


def _is_notes(block: Block) -> bool:
    return isinstance(block, Code) and block.language.lower() == "notes"


def _distribute(blocks: Sequence[Block]) -> list[tuple[list[Piece], Image | None]]:
    """Divide blocks over slides, each with the picture beside it. The font shrinks a little if that saves a slide."""
    return min((_distribute_at(blocks, points) for points in _SIZES), key=len)


def _distribute_at(blocks: Sequence[Block], points: float) -> list[tuple[list[Piece], Image | None]]:
    whole = pieces.cut(blocks, theme.BODY, points)
    figures = [piece for piece in whole if isinstance(piece, Image)]
    rest = [piece for piece in whole if not isinstance(piece, Image)]
    if not (figures and rest and all(isinstance(piece, Line) and piece.look != "code" for piece in rest)):
        return [(part, None) for part in pieces.paginate(whole, theme.BODY)]
    lines: list[Piece] = [piece for piece in pieces.cut(blocks, theme.LEFT, points) if isinstance(piece, Line)]
    parts = pieces.paginate(lines, theme.LEFT)
    if len(parts) > len(figures):  # Once the pictures are used up, the text has the whole width.
        parts[len(figures) :] = pieces.paginate([line for part in parts[len(figures) :] for line in part], theme.BODY)
    return [(part, figure) if part else ([figure], None) for part, figure in zip_longest(parts, figures)]
