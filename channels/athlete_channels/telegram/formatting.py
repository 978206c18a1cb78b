"""Turns Markdown into Telegram's plain text with entities, so that no text is ever parsed as markup."""

import contextlib
import functools
import re
from collections.abc import Iterator, Sequence

from telegram import MessageEntity

from athlete.errors import ToolError
from athlete_tools.documents.markdown import blocks as md
from athlete_tools.documents.markdown.characters import breadth

MOST_ENTITIES = 100  # Telegram ignores the rest, and a link's address with them
WIDEST_GRID = 44  # columns that a phone shows without wrapping


def units(text: str) -> int:
    """Return a text's length in UTF-16 units, as Telegram counts."""
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


@functools.lru_cache(maxsize=16)  # each part is measured first, and then sent
def render(markdown: str) -> tuple[str, list[MessageEntity]]:
    """Return Markdown as plain text and the entities that style it."""
    page = _Page()
    with contextlib.suppress(ToolError):
        page.blocks(md.parse(markdown), "\n\n")
    text = "".join(page.pieces)
    return (text, page.entities) if text.strip() else (markdown, [])


def length(markdown: str) -> int:
    """Return the size that counts against the limit.

    The source must fit too: it is what goes out if Telegram refuses the entities.
    """
    text, entities = render(markdown)
    return max(units(markdown), units(text), len(entities) * 4096 // MOST_ENTITIES)


def literal(text: str) -> str:
    """Escape a text, so that it renders unchanged."""
    escaped = re.sub(r"([\\`*_~\[\]<|&#>])", r"\\\1", text)
    return re.sub(r"^[ \t]*(\d*)([-+=.)])", r"\1\\\2", escaped, flags=re.MULTILINE)


class _Page:
    """Collects the text and the entities while Markdown is walked."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.entities: list[MessageEntity] = []
        self.end = 0
        self.quoted = False

    def write(self, text: str) -> None:
        self.pieces.append(text)
        self.end += units(text)

    @contextlib.contextmanager
    def styled(self, *kinds: str, url: str | None = None, language: str | None = None) -> Iterator[None]:
        start = self.end
        yield
        for kind in kinds if self.end > start else ():
            link = url if kind == "text_link" else None
            self.entities.append(MessageEntity(kind, start, self.end - start, url=link, language=language))

    def blocks(self, blocks: Sequence[md.Block], gap: str, indent: str = "") -> None:
        for number, block in enumerate(blocks):
            self.write(gap + indent if number else "")
            self.block(block, indent)

    def block(self, block: md.Block, indent: str) -> None:
        match block:
            case md.Paragraph(text):
                self.text(text)
            case md.Heading(_, text):
                with self.styled("bold"):
                    self.text(text)
            case md.Image():
                self.text((block,))
            case md.Code(code, language):
                with self.styled("pre", language=language or None):
                    self.write(code)
            case md.Quote(blocks):
                was_quoted, self.quoted = self.quoted, True
                kinds = [] if was_quoted else ["blockquote"]  # quotes cannot nest
                with self.styled(*kinds):
                    self.blocks(blocks, "\n\n")
                self.quoted = was_quoted
            case md.List(items, start):
                for number, item in enumerate(items):
                    bullet = "•" if start is None else f"{start + number}."
                    self.write(f"\n{indent}" if number else "")
                    self.write({None: bullet, False: "☐", True: "☑"}[item.checked] + " ")
                    self.blocks(item.blocks, "\n", indent + "    ")
            case md.Table():
                self.table(block)
            case md.Rule():
                self.write("———")

    def text(self, text: md.Text) -> None:
        for part in text:
            if isinstance(part, md.Image):
                self.write(f"{part.alt} ({part.source})".lstrip())
                continue
            linked = part.link and part.link != part.text  # Telegram links a bare address by itself
            styles = {"bold": part.bold, "italic": part.italic, "strikethrough": part.struck, "code": part.code}
            kinds = [kind for kind, on in (styles | {"text_link": linked}).items() if on]
            with self.styled(*kinds, url=part.link):
                self.write(part.text)

    def table(self, table: md.Table) -> None:
        """Write a table as a grid where it fits a phone, and else one record after another."""
        rows = [[md.plain(cell) for cell in row] for row in table.rows]
        widths = [max(map(breadth, column)) for column in zip(*rows, strict=True)]
        parts = (part for row in table.rows for cell in row for part in cell)
        simple = all(isinstance(part, md.Span) and not part.link and part.text != "\n" for part in parts)
        if len(rows) == 1 or (simple and sum(widths) + 2 * len(widths) - 2 <= WIDEST_GRID):
            lines = ["  ".join(map(_padded, row, widths, table.aligns)).rstrip() for row in rows]
            lines.insert(1, "  ".join("-" * width for width in widths))
            self.block(md.Code("\n".join(lines)), "")
            return
        for number, row in enumerate(table.rows[1:]):
            if number:
                self.write("\n\n")
            for column, (header, cell) in enumerate(zip(rows[0], row, strict=True)):
                if column:
                    self.write("\n")
                kinds = [] if column else ["bold"]
                with self.styled(*kinds):
                    self.write(f"{header}: " if header else "")
                    self.text(cell)


def _padded(text: str, width: int, align: md.Align) -> str:
    room = " " * (width - breadth(text))
    return room + text if align == "right" else text + room
