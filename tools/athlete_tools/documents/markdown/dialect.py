"""Tokenizes Markdown as language models write it, which is not quite CommonMark."""

import functools
import re

from markdown_it import MarkdownIt
from markdown_it.parser_inline import ParserInline
from markdown_it.rules_block import StateBlock, reference
from markdown_it.rules_block.table import escapedSplit, getLine, table
from markdown_it.rules_inline.state_inline import Scanned, StateInline
from markdown_it.token import Token
from markdown_it.utils import EnvType

from athlete.errors import ToolError
from athlete_tools.documents.markdown.characters import is_wide

_BR = re.compile(r"<br ?/?>\n?", re.IGNORECASE)
_SPACED_IMAGE = re.compile(r"!\[([^\[\]\n]*)\]\(([^<>\n]{1,255}?\.(?:png|jpe?g|gif|webp|bmp|tiff?))\)", re.IGNORECASE)
_DEFINITION = re.compile(r"\[([^\[\]\n]+)\]:")
_REFERENCE = re.compile(r"\]\[([^\[\]\n]+)\](?![:\[])|\[([^\[\]\n]+)\]\[\]")
_CITATIONS = re.compile(r"\[\^?\d+\](?:\[\^?\d+\])+")
_NOTE = re.compile(r"\[\^(\w+)\]")


def tokenize(content: str) -> list[Token]:
    """Return the tokens of `content`, with tables, strikethrough and tasks. HTML other than `<br>` stays text."""
    parser = _parser()
    used = {(full or short).casefold() for full, short in _REFERENCE.findall(_CITATIONS.sub("", content))}
    tokens = parser.parse(content, {"used": used, "defined": set(_DEFINITION.findall(content))})
    # At its limit markdown-it drops the rest of the text without a word.
    if any(token.level >= parser.options.maxNesting - 1 for token in tokens):
        raise ToolError("Lists or quotes are nested too deeply. Use fewer levels.")
    return tokens


@functools.cache
def _parser() -> MarkdownIt:
    parser = _Parser("js-default", {"tasklists": True})
    parser.inline = _InlineParser()
    parser.inline.ruler.push("br", _br)
    parser.inline.ruler.after("image", "spaced_image", _spaced_image)
    parser.block.ruler.at("table", _table_with_long_rows, {"alt": ["paragraph", "reference"]})
    parser.inline.ruler.before("link", "note", _note)
    parser.block.ruler.at("reference", _used_reference)
    return parser


class _Parser(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        """Accept every link. A link refused here would show as raw Markdown, so targets are judged later."""
        return True


class _InlineState(StateInline):
    def scanDelims(self, start: int, canSplitWord: bool) -> Scanned:
        """Decide whether a run of `*` or `_` may open or close emphasis.

        CommonMark wants a space after `**注意：**`, and Chinese has none.
        """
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
    state.pos = found.end()
    if opens_line and state.src.startswith(":", state.pos):
        state.pos += 1
    return True


def _used_reference(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """Parse a line such as `[1]: source` as a definition only if a link uses it. CommonMark hides them all."""
    found = _DEFINITION.match(getLine(state, start))
    if not found or found[1].startswith("^") or found[1].casefold() not in state.env["used"]:
        return False
    return reference(state, start, end, silent)


def _spaced_image(state: StateInline, silent: bool) -> bool:
    """Parse an image with spaces in its path, as in `![Sales](sales chart.png)`."""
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
