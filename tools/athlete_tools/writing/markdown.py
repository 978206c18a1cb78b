"""Markdown, as language models write it, turned into the blocks that every writer draws."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal
from unicodedata import east_asian_width
from urllib.parse import unquote

from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_block import StateBlock, reference
from markdown_it.rules_block.table import escapedSplit, getLine, table
from markdown_it.rules_inline.state_inline import Scanned, StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType

from athlete.errors import ToolError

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
    blocks: tuple["Block", ...]
    checked: bool | None = None
    """None unless the item is a task."""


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
    pass


Block = Heading | Paragraph | List | Table | Image | Code | Quote | Rule

_BREAK = Span("\n")
_BR = re.compile(r"<br ?/?>\n?", re.IGNORECASE)
_SPACED_IMAGE = re.compile(r"!\[([^\[\]\n]*)\]\(([^<>\n]{1,255}?\.(?:png|jpe?g|gif|webp|bmp|tiff?))\)", re.IGNORECASE)
_DEFINITION = re.compile(r"\[([^\[\]\n]+)\]:")
_REFERENCE = re.compile(r"\]\[([^\[\]\n]+)\](?![:\[])|\[([^\[\]\n]+)\]\[\]")
_CITATIONS = re.compile(r"\[\^?\d+\](?:\[\^?\d+\])+")
_NOTE = re.compile(r"\[\^(\w+)\]")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_BARE_URL = re.compile(r"(https?://(?:[\w.,:;!?/#@$%&*+=~-]|\(\w*\))*(?:[\w/=]|\(\w*\)))", re.ASCII)
_NUMBER = re.compile(r"[(~≈<>≤≥约]?[-+−±]?(?:[A-Z]{0,3}[$€£¥￥] ?)?[-−]?\d[\d,.]* ?(?:[%％‰×]|[^\W\d]{1,3})?\)?")
_NO_VALUE = {"", "-", "–", "—", "/", "n/a", "无"}
_ALIGNS: dict[object, Align] = {"text-align:left": "left", "text-align:center": "center", "text-align:right": "right"}


def parse(content: str) -> tuple[Block, ...]:
    """The blocks of `content`. Their text holds no character that XML forbids."""
    return tuple(_blocks(iter(_tokenize(_printable(content.removeprefix("\ufeff"))))))


def plain(text: Text) -> str:
    """The words of `text`, without styles and pictures."""
    return "".join(part.text for part in text if isinstance(part, Span))


def is_wide(character: str) -> bool:
    """Whether it takes the room of two Latin letters, as Chinese and its punctuation do."""
    return east_asian_width(character) in ("W", "F")


def _printable(text: str) -> str:
    return _NOT_XML.sub(lambda found: " " if found[0].isspace() else "", text)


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
    """An image on a line without words is a figure, even with no blank line around it."""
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
    rows = [
        [(_ALIGNS.get(cell.attrs.get("style")), _text(tokens)) for cell in _children(tokens)]
        for _section in _children(tokens)
        for _row in _children(tokens)
    ]
    aligns = (asked or _align([text for _, text in body]) for (asked, _), *body in zip(*rows, strict=True))
    return Table(tuple(tuple(text for _, text in row) for row in rows), tuple(aligns))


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
            pieces = enumerate(_BARE_URL.split(token.content))
            yield from (span(piece, link or (piece if index % 2 else None)) for index, piece in pieces if piece)


def _tokenize(content: str) -> list[Token]:
    """The tokens of `content`, with tables, strikethrough and tasks. HTML other than `<br>` stays text."""
    parser = _Parser("js-default", {"tasklists": True})
    parser.inline = _InlineParser()
    parser.inline.ruler.push("br", _br)
    parser.inline.ruler.after("image", "spaced_image", _spaced_image)
    parser.block.ruler.at("table", _table_with_long_rows, {"alt": ["paragraph", "reference"]})
    parser.inline.ruler.before("link", "note", _note)
    parser.block.ruler.at("reference", _used_reference)
    used = {(full or short).casefold() for full, short in _REFERENCE.findall(_CITATIONS.sub("", content))}
    tokens = parser.parse(content, {"used": used, "defined": set(_DEFINITION.findall(content))})
    # At its limit markdown-it drops the rest of the text without a word.
    if any(token.level >= parser.options.maxNesting - 1 for token in tokens):
        raise ToolError("Lists or quotes are nested too deeply. Use fewer levels.")
    return tokens


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """A link refused here would show as raw Markdown, so targets are judged later."""
        return True


class _InlineState(StateInline):
    def scanDelims(self, start: int, canSplitWord: bool) -> Scanned:
        """CommonMark wants a space after `**注意：**`, and Chinese has none."""
        scanned = super().scanDelims(start, canSplitWord)
        end = start + scanned.length
        before = self.src[start - 1] if start else " "
        after = self.src[end] if end < self.posMax else " "
        if before in "0123456789" and after in "0123456789":  # 2*3*4 is arithmetic
            return Scanned(False, False, scanned.length)
        if canSplitWord and (is_wide(before) or is_wide(after)):
            return Scanned(not after.isspace(), not before.isspace(), scanned.length)
        return scanned


class _InlineParser(ParserInline):
    def parse(self, src: str, md: MarkdownIt, env: EnvType, tokens: list[Token]) -> list[Token]:
        state = _InlineState(src, md, env, tokens)
        self.tokenize(state)
        for rule in self.ruler2.getRules(""):
            rule(state)
        return state.tokens


def _br(state: StateInline, silent: bool) -> bool:
    if found := _BR.match(state.src, state.pos, state.posMax):
        if not silent:
            state.push("hardbreak", "br", 0)
        state.pos = found.end()
    return bool(found)


def _note(state: StateInline, silent: bool) -> bool:
    """A footnote's mark `[^1]` becomes `[1]`, and its text stays where it was written."""
    found = _NOTE.match(state.src, state.pos, state.posMax)
    if not found or f"^{found[1]}" not in state.env["defined"]:
        return False
    opens_line = state.src[state.pos - 1 : state.pos] in ("", "\n")
    if not silent:
        state.pending += f"[{found[1]}]"
    state.pos = found.end() + (opens_line and state.src.startswith(":", found.end()))
    return True


def _used_reference(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """CommonMark hides every line such as `[1]: source`. Hide only those that a link such as `[text][1]` uses."""
    found = _DEFINITION.match(getLine(state, start))
    if not found or found[1].startswith("^") or found[1].casefold() not in state.env["used"]:
        return False
    return reference(state, start, end, silent)


def _spaced_image(state: StateInline, silent: bool) -> bool:
    """`![Sales](sales chart.png)`, which CommonMark leaves as text."""
    if found := _SPACED_IMAGE.match(state.src, state.pos, state.posMax):
        if not silent:
            image = state.push("image", "img", 0)
            image.attrs = {"src": found[2]}
            image.children = state.md.inline.parse(found[1], state.md, state.env, [])
        state.pos = found.end()
    return bool(found)


def _table_with_long_rows(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Keep in a row's last cell what the header has no column for; it mostly comes of an unescaped pipe."""
    first = len(state.tokens)
    found = table(state, start, end, silent)
    cells: list[Token] = []
    for token in state.tokens[first:]:
        if token.type == "inline":
            cells.append(token)
        elif token.type == "tr_close":
            assert cells[0].map
            typed = escapedSplit(getLine(state, cells[0].map[0]).strip().removeprefix("|"))[len(cells) - 1 :]
            while typed and not typed[-1].strip():
                typed.pop()
            cells[-1].content = "|".join(typed).strip()
            cells.clear()
    return found
