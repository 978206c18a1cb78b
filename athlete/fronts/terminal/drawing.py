"""Turns Markdown and styled text into lines for the screen. The only escape sequences in them are styles of our own."""

import io
import os
import re
from typing import ClassVar

from markdown_it import MarkdownIt
from rich import markdown
from rich.color import ColorSystem
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from athlete.fronts.terminal import CONTROLS
from athlete.text import printable

REORDERING = re.compile("[\u202a-\u202e\u2066-\u2069]")
MARK_STYLES = {"✓": "green", "✗": "red", "!": "red", "▶": "cyan", "○": "dim", "–": "dim", "·": "dim", "■": "dim"}
THEME = Theme({"markdown.code": "cyan", "markdown.h1": "bold underline", "markdown.h2": "bold"})
PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])  # rich would drop `List<T>`


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Without a margin, so that it can be copied."""
        yield Syntax(str(self.text).rstrip(), self.lexer_name, theme=self.theme, word_wrap=True)


class _Heading(markdown.Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """In a narrow window a cell folds, where rich would cut it off."""
        for table in super().__rich_console__(console, options):
            if isinstance(table, Table):
                table.show_edge = False
                for column in table.columns:
                    column.overflow = "fold"
            yield table


class Markdown(markdown.Markdown):
    """Markdown for the screen, without HTML, hidden links or control characters."""

    elements: ClassVar = markdown.Markdown.elements | {
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
        "table_open": _Table,
    }

    def __init__(self, text: str) -> None:
        # The terminal's own colours suit both light and dark, and a link's address is shown, not hidden behind it.
        super().__init__("", code_theme="ansi_dark", hyperlinks=False)
        self.parsed = PARSER.parse(harmless(text))
        for token in (child for block in self.parsed for child in block.children or ()):
            if token.type == "softbreak":  # as in a chat, where an address or a poem keeps its lines
                token.type = "hardbreak"


def harmless(text: str) -> str:
    """Return a text without the characters that could drive the terminal or reorder a line."""
    return REORDERING.sub("", CONTROLS.sub("", printable(text)))


def plain(text: str, style: str = "") -> Text:
    """Return a text in one style, with no markup read in it."""
    return Text(harmless(text), style)


def marked(text: str) -> Text:
    """Colour each line by the mark that it opens with."""
    return Text("\n").join(plain(line, MARK_STYLES.get(line.lstrip()[:1], "")) for line in text.split("\n"))


def draw(content: RenderableType, width: int) -> list[str]:
    """Render content into lines of at most this width."""
    console = Console(file=io.StringIO(), width=width, height=25, theme=THEME)
    return ["".join(map(_styled, _trimmed(line))) for line in console.render_lines(content, pad=False)]


def _trimmed(line: list[Segment]) -> list[Segment]:
    while line and not line[-1].text.strip(" "):
        line.pop()
    return [*line[:-1], *(Segment(last.text.rstrip(" "), last.style) for last in line[-1:])]


def _styled(segment: Segment) -> str:
    text = harmless(segment.text)  # again, as Markdown decodes `&#13;` and the `%1B` in an address
    if not segment.style or os.environ.get("NO_COLOR"):
        return text
    return segment.style.render(text, color_system=ColorSystem.STANDARD)
