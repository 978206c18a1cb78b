"""Parses Markdown into the blocks that every writer draws."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal
from urllib.parse import unquote

from markdown_it.token import Token

from athlete_tools.documents.markdown.characters import NOT_XML
from athlete_tools.documents.markdown.dialect import tokenize

Align = Literal["left", "center", "right"]


@dataclass(frozen=True, slots=True)
class Span:
    """Text in one style. A newline in it is a line break; a link is always http, https or mailto."""

    text: str
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    link: str | None = None


@dataclass(frozen=True, slots=True)
class Image:
    """A figure when it is a block, and a picture among the words when it is part of a `Text`."""

    source: str
    alt: str


Text = tuple[Span | Image, ...]


@dataclass(frozen=True, slots=True)
class Heading:
    level: int
    text: Text


@dataclass(frozen=True, slots=True)
class Paragraph:
    text: Text


@dataclass(frozen=True, slots=True)
class Item:
    """One item of a list."""

    blocks: tuple["Block", ...]
    checked: bool | None = None
    """None unless the item is a task."""

    def split(self) -> tuple[Text, tuple["Block", ...]]:
        """Return the text beside the item's marker, and the blocks under that text."""
        if self.blocks and isinstance(self.blocks[0], Paragraph):
            return self.blocks[0].text, self.blocks[1:]
        return (), self.blocks


@dataclass(frozen=True, slots=True)
class List:
    items: tuple[Item, ...]
    start: int | None = None
    """None for bullets."""


@dataclass(frozen=True, slots=True)
class Table:
    rows: tuple[tuple[Text, ...], ...]
    """The first is the header. All are equally long."""
    aligns: tuple[Align, ...]


@dataclass(frozen=True, slots=True)
class Code:
    text: str
    language: str = ""


@dataclass(frozen=True, slots=True)
class Quote:
    blocks: tuple["Block", ...]


@dataclass(frozen=True, slots=True)
class Rule:
    """A horizontal line."""


Block = Heading | Paragraph | List | Table | Image | Code | Quote | Rule

_BREAK = Span("\n")
_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_BARE_URL = re.compile(r"(https?://(?:[\w.,:;!?/#@$%&*+=~-]|\(\w*\))*(?:[\w/=]|\(\w*\)))", re.ASCII)
_NUMBER = re.compile(r"[(~≈<>≤≥约]?[-+−±]?(?:[A-Z]{0,3}[$€£¥￥] ?)?[-−]?\d[\d,.]* ?(?:[%％‰×]|[^\W\d]{1,3})?\)?")
_NO_VALUE = {"", "-", "–", "—", "/", "n/a", "无"}
_ALIGNS: dict[object, Align] = {"text-align:left": "left", "text-align:center": "center", "text-align:right": "right"}


def parse(content: str) -> tuple[Block, ...]:
    """Parse Markdown into blocks. Their text holds no character that XML forbids."""
    return tuple(_blocks(iter(tokenize(_printable(content.removeprefix("\ufeff"))))))


def plain(text: Text) -> str:
    """Return the words of `text`, without styles and pictures."""
    return "".join(part.text for part in text if isinstance(part, Span))


def _printable(text: str) -> str:
    return NOT_XML.sub(lambda found: " " if found[0].isspace() else "", text)


def _children(tokens: Iterator[Token]) -> Iterator[Token]:
    """The tokens up to the end of the open element. The caller reads each child to its end before taking the next."""
    for token in tokens:
        if token.nesting < 0:
            return
        yield token


def _blocks(tokens: Iterator[Token]) -> Iterator[Block]:
    for token in _children(tokens):
        match token.type:
            case "heading_open":
                yield Heading(int(token.tag[1]), _text(tokens))
            case "paragraph_open":
                yield from _paragraphs_and_figures(_text(tokens))
            case "bullet_list_open" | "ordered_list_open":
                items = tuple(Item(tuple(_blocks(tokens)), item.meta.get("checked")) for item in _children(tokens))
                yield List(items, int(token.attrs.get("start", 1)) if token.tag == "ol" else None)
            case "table_open":
                yield _table(tokens)
            case "fence" | "code_block":
                yield Code(token.content.removesuffix("\n"), token.info.strip().partition(" ")[0])
            case "blockquote_open":
                yield Quote(tuple(_blocks(tokens)))
            case "hr":
                yield Rule()


def _paragraphs_and_figures(text: Text) -> Iterator[Paragraph | Image]:
    """Split text into paragraphs and figures.

    An image on a line without words is a figure, even with no blank line around it.
    """
    lines: list[list[Span | Image]] = [[]]
    for part in text:
        lines[-1].append(part)
        if part == _BREAK:
            lines.append([])
    for figures, group in groupby(map(tuple, lines), key=_only_images):
        parts = tuple(part for line in group for part in line)
        if figures:
            yield from (part for part in parts if isinstance(part, Image))
        elif plain(parts).strip():
            yield Paragraph(parts[:-1] if parts[-1] == _BREAK else parts)


def _only_images(line: Text) -> bool:
    return any(isinstance(part, Image) for part in line) and not plain(line).strip()


def _table(tokens: Iterator[Token]) -> Table:
    rows = []
    stated: dict[int, Align | None] = {}
    for _section in _children(tokens):
        for _row in _children(tokens):
            cells = []
            for column, cell in enumerate(_children(tokens)):
                stated.setdefault(column, _ALIGNS.get(cell.attrs.get("style")))
                cells.append(_text(tokens))
            rows.append(tuple(cells))
    aligns = [align or _align([row[column] for row in rows[1:]]) for column, align in stated.items()]
    return Table(tuple(rows), tuple(aligns))


def _align(column: Sequence[Text]) -> Align:
    values = [value for cell in column if (value := plain(cell).strip()).lower() not in _NO_VALUE]
    return "right" if values and all(map(_NUMBER.fullmatch, values)) else "left"


def _text(tokens: Iterator[Token]) -> Text:
    (inline,) = _children(tokens)
    return tuple(_parts(inline))


def _parts(inline: Token) -> Iterator[Span | Image]:
    depth = {"strong": 0, "em": 0, "s": 0}
    link = None

    def span(text: str, link: str | None, code: bool = False) -> Span:
        return Span(_printable(text), depth["strong"] > 0, depth["em"] > 0, depth["s"] > 0, code, link)

    for token in inline.children or ():
        if token.tag in depth:
            depth[token.tag] += token.nesting
        elif token.tag == "a":
            target = str(token.attrs.get("href"))
            link = target if _LINK.match(target) else None
        elif token.tag == "br":  # Models do not wrap their lines: they break one in an address or a signature.
            yield _BREAK
        elif token.tag == "img":
            yield Image(_printable(unquote(str(token.attrs["src"]))), plain(tuple(_parts(token))))
        elif token.tag == "code":
            yield span(token.content, link, code=True)
        else:
            for index, piece in enumerate(_BARE_URL.split(token.content)):
                address = piece if index % 2 else None  # `split` puts the matches at the odd positions
                if piece:
                    yield span(piece, link or address)
