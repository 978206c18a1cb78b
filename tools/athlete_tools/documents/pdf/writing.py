"""Writes a PDF from Markdown, with Typst and `report.typ`. Blocks go as JSON, so no text is read as markup."""

import json
import re
from collections.abc import Callable, Sequence
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory

import typst

from athlete.errors import ToolError
from athlete_tools.documents.images import pictures
from athlete_tools.documents.markdown import columns
from athlete_tools.documents.markdown.blocks import (
    Block,
    Code,
    Heading,
    Image,
    List,
    Paragraph,
    Quote,
    Rule,
    Span,
    Table,
    Text,
    parse,
    plain,
)
from athlete_tools.documents.markdown.characters import breadth
from athlete_tools.documents.markdown.titles import promote

Node = dict[str, object]

# In points, as `report.typ` has them.
_WIDTH = 453
_HEIGHT = 560  # A figure leaves room on its page for a heading and a caption.
_BODY = 10.5
_TITLE = 22
_TABLE = (7, 9.5)
_STEP = 21
_PADDING = 10
_MOST_COLUMNS = 24
_LONGEST_WORD = 30  # Letters. A longer one, such as a URL, may be broken anywhere.
_TALL_ROW = 200  # Points. A lower row is kept on one page.
_WORD = re.compile(r"([!-~\u00c0-\u02af\u0370-\u0482]+)")
_NO_GLYPH = re.compile(r'the text `"(.+?)"` could not be displayed')


def write(content: str, locate: Callable[[str], Path]) -> bytes:
    """Return the .pdf file for Markdown `content`. `locate` gives the path to read for an image's source."""
    title, blocks = promote(parse(content))
    if not blocks:
        raise ToolError("The content is empty. Give the document's text as Markdown.")
    with TemporaryDirectory() as name:
        folder = Path(name)
        document = {
            "title": plain(title.text) if title else None,
            "chinese": sum("\u4e00" <= character <= "\u9fff" for character in content) * 20 > len(content),
            "blocks": _Encoder(folder, locate).blocks(blocks, _WIDTH),
        }
        (folder / "document.json").write_text(json.dumps(document))
        (folder / "report.typ").write_bytes((files(__package__) / "report.typ").read_bytes())
        try:
            # PDF/A forbids the box that stands for a missing glyph, so Typst refuses to draw one.
            return typst.compile(folder / "report.typ", pdf_standards="a-2b")
        except typst.TypstError as error:
            raise _refusal(error) from error


def _refusal(error: typst.TypstError) -> ToolError:
    if missing := list(dict.fromkeys(_NO_GLYPH.findall(error.diagnostic))):
        return ToolError(
            f"No installed font has {' '.join(missing[:30])}. Write the text without such characters, or install "
            "a font that has them (fonts-noto-cjk for Chinese, fonts-noto-color-emoji for emoji)."
        )
    return ToolError(f"The PDF cannot be laid out: {' '.join(error.message.split())[:200]}. Simplify that part.")


class _Encoder:
    """Makes the nodes that `report.typ` reads, and puts their pictures in `folder`. `room` is a width in points."""

    def __init__(self, folder: Path, locate: Callable[[str], Path]) -> None:
        self._folder = folder
        self._locate = locate
        self._pictures: dict[str, tuple[str, pictures.Picture]] = {}

    def blocks(self, blocks: Sequence[Block], room: float) -> list[Node]:
        if room < _WIDTH / 3:
            raise ToolError("Lists or quotes are nested too deeply for the page. Use fewer levels.")
        return [{"kind": type(block).__name__, **self._fields(block, room)} for block in blocks]

    def _fields(self, block: Block, room: float) -> Node:
        match block:
            case Heading(level, text):
                return {"level": level, "text": self._text(text, room, _TITLE)}
            case Paragraph(text):
                return {"text": self._text(text, room)}
            case List(items, start):
                nodes = [{"checked": i.checked, "blocks": self.blocks(i.blocks, room - _STEP)} for i in items]
                return {"start": start, "items": nodes}
            case Table():
                return self._table(block, room)
            case Image():
                return self._picture(block, room)
            case Code(code):
                return {"text": self._text((Span(code),), room)}
            case Quote(quoted):
                return {"blocks": self.blocks(quoted, room - _STEP)}
            case Rule():
                return {}

    def _table(self, table: Table, room: float) -> Node:
        if len(table.aligns) > (most := int(_MOST_COLUMNS * room / _WIDTH)):
            raise ToolError(f"A table has {len(table.aligns)} columns and the page holds {most}. Split the table.")
        widths, points = columns.layout(table, room, _PADDING, _TABLE)
        rows = []
        for row in table.rows:
            cells = [(text, max(width - _PADDING, 1)) for text, width in zip(row, widths, strict=True)]
            tall = any(_rough_height(text, width, points) > _TALL_ROW for text, width in cells)
            rows.append({"tall": tall, "cells": [self._text(text, width, points) for text, width in cells]})
        return {"widths": widths, "points": points, "aligns": table.aligns, "rows": rows}

    def _text(self, text: Text, room: float, points: float = _BODY) -> list[Node]:
        longest = min(_LONGEST_WORD, room / points / columns.LETTER)
        return [_span(part, longest) if isinstance(part, Span) else self._picture(part, room) for part in text]

    def _picture(self, image: Image, room: float) -> Node:
        if image.source not in self._pictures:
            picture = pictures.load(image.source, self._locate)
            name = f"{len(self._pictures)}.{picture.format}"
            (self._folder / name).write_bytes(picture.data)
            self._pictures[image.source] = name, picture
        name, picture = self._pictures[image.source]
        return {"file": name, "alt": image.alt, "width": picture.fit(room, _HEIGHT)[0]}


def _span(span: Span, longest: float) -> Node:
    """Make the node for a span.

    Typst lets a long word run over the margin, so it comes in pieces between which a line may break.
    """
    pieces = [""]
    for index, word in enumerate(_WORD.split(span.text.expandtabs(4))):
        if index % 2 and len(word) > longest:
            pieces[-1] += word[0]
            pieces += word[1:]
        else:
            pieces[-1] += word
    styles = [style for style in ("bold", "italic", "struck", "code") if getattr(span, style)]
    return {"pieces": pieces, "styles": styles, "link": span.link}


def _rough_height(text: Text, width: float, points: float) -> float:
    words = plain(text)
    lines = words.count("\n") + breadth(words) * points * columns.LETTER / width
    return lines * points * 1.5 + _HEIGHT * sum(isinstance(part, Image) for part in text)
