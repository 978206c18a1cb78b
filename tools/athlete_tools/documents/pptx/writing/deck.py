"""Draws slides into a presentation."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

from pptx.enum.dml import MSO_THEME_COLOR
from pptx.enum.text import MSO_ANCHOR, MSO_AUTO_SIZE
from pptx.util import Pt

from athlete.errors import ToolError
from athlete_tools.documents.images import pictures
from athlete_tools.documents.markdown.blocks import Image, Span, Text, parse, plain
from athlete_tools.documents.markdown.titles import promote
from athlete_tools.documents.pptx.writing import measure, outline, pieces, text, theme
from athlete_tools.documents.pptx.writing.outline import Page
from athlete_tools.documents.pptx.writing.pieces import Line, Row
from athlete_tools.documents.pptx.writing.theme import Box

Load = Callable[[str], pictures.Picture]

_MOST_SLIDES = 500
_LEAST_TITLE = 14  # Points.
_CAPTION = 13  # Points.
_MOST_ZOOM = 2  # Beyond it a small picture blurs.
_ALIGNS = {"left": "l", "center": "ctr", "right": "r"}


def write(content: str, locate: Callable[[str], Path]) -> bytes:
    """Return the .pptx file for Markdown `content`. A fenced `notes` block holds its slide's speaker notes."""
    title, blocks = promote(parse(content))
    pages = list(outline.pages(blocks))
    if not pages:
        raise ToolError("The content is empty. Give the slides as Markdown, with a heading for each.")
    if len(pages) > _MOST_SLIDES:
        raise ToolError(f"The content makes {len(pages)} slides, and the most is {_MOST_SLIDES}. Split it.")
    deck = theme.blank()
    deck.core_properties.title = plain(title.text)[:255] if title else ""
    load = cache(lambda source: pictures.load(source, locate))
    for number, page in enumerate(pages, 1):
        _draw(deck.slides.add_slide(deck.slide_layouts.get_by_name(page.layout)), page, number, load)
    file = BytesIO()
    deck.save(file)
    return file.getvalue()


def _draw(slide: Any, page: Page, number: int, load: Load) -> None:
    title, *holders = slide.placeholders
    if page.layout in (theme.COVER, theme.SECTION):
        _title(title, page.title, theme.COVER_TITLE, theme.COVER_POINTS)
        box = theme.SUBTITLE
    else:
        _title(title, page.title, theme.TITLE, theme.TITLE_POINTS)
        box = theme.LEFT if page.beside else theme.BODY
    spare = box.height - pieces.height(page.body, box.width)
    groups = pieces.shapes(page.body)
    top = box.top
    for group in groups:
        place = box._replace(top=top, height=pieces.height(group, box.width))
        if isinstance(group[0], Image):  # A slide has room for one, which takes all that is left.
            place = place._replace(height=place.height + spare)
            _figure(slide, group[0], place, load)
        elif rows := [piece for piece in group if isinstance(piece, Row)]:
            _table(slide, rows, place)
        else:
            lines = [piece for piece in group if isinstance(piece, Line)]
            shape = holders.pop(0) if holders and top == box.top else _text_box(slide, place, lines[0].look == "code")
            if len(groups) > 1:
                shape.left, shape.top, shape.width, shape.height = place.lengths()
            text.lines(shape.text_frame, lines)
        top += place.height + pieces.GAP
    if page.beside:
        _figure(slide, page.beside, theme.RIGHT, load)
    if not page.title:
        holders.append(title)
    for unused in holders:
        unused.element.getparent().remove(unused.element)
    if page.layout != theme.COVER:
        _number(slide, number)
    if page.notes:
        slide.notes_slide.notes_text_frame.text = page.notes


def _title(shape: Any, words: Text, box: Box, usual: int) -> None:
    """Set a slide's title in the largest font, up to `usual`, at which it fits."""
    for points in range(usual, _LEAST_TITLE - 1, -2):
        if measure.height(pieces.bold(words), box.width, points) <= box.height:
            text.paragraph(shape.text_frame, words, points, inherited=points == usual)
            return
    raise ToolError(f"The heading {plain(words)[:40]!r}… is too long for a slide. Move most of it into the text.")


def _text_box(slide: Any, box: Box, code: bool = False) -> Any:
    shape = slide.shapes.add_textbox(*box.lengths())
    frame = shape.text_frame
    frame.word_wrap = True
    frame.auto_size = MSO_AUTO_SIZE.NONE
    inset = Pt(pieces.CODE_INSET if code else 0)
    frame.margin_left = frame.margin_right = frame.margin_top = frame.margin_bottom = inset
    if code:
        shape.fill.solid()
        shape.fill.fore_color.theme_color = MSO_THEME_COLOR.BACKGROUND_2
    return shape


def _figure(slide: Any, image: Image, box: Box, load: Load) -> None:
    picture = load(image.source)
    caption = (Span(image.alt),)
    below = measure.height(caption, box.width, _CAPTION) + 8 if image.alt else 0
    if below > box.height / 2:
        raise ToolError(f"The caption of {image.source!r} is too long for a slide. Move most of it into the text.")
    width, height = picture.fit(box.width, box.height - below, _MOST_ZOOM)
    place = Box(box.left + (box.width - width) / 2, box.top, width, height)
    shape = slide.shapes.add_picture(BytesIO(picture.data), *place.lengths())
    shape.element.nvPicPr.cNvPr.set("descr", image.alt)
    if image.alt:
        frame = _text_box(slide, box._replace(top=box.top + height + 8, height=below - 8)).text_frame
        text.paragraph(frame, caption, _CAPTION, align="ctr", colour="accent3")


def _table(slide: Any, rows: Sequence[Row], box: Box) -> None:
    grid = rows[0].grid
    texts = [grid.header, *(row.cells for row in rows if row.cells)]
    table = slide.shapes.add_table(len(texts), len(grid.widths), *box.lengths()).table
    for column, width in zip(table.columns, grid.widths, strict=True):
        column.width = Pt(width)
    for row, cells in zip(table.rows, texts, strict=True):
        row.height = Pt(grid.height(cells))
        for cell, words, align in zip(row.cells, cells, grid.aligns, strict=True):
            cell.margin_left = cell.margin_right = Pt(pieces.CELL_X)
            cell.margin_top = cell.margin_bottom = Pt(pieces.CELL_Y)
            cell.vertical_anchor = MSO_ANCHOR.MIDDLE
            header = cells is grid.header
            cell.fill.solid()  # Not left to the table's style, which the previews on phones ignore.
            cell.fill.fore_color.theme_color = MSO_THEME_COLOR.TEXT_2 if header else MSO_THEME_COLOR.BACKGROUND_2
            text.paragraph(cell.text_frame, words, grid.points, align=_ALIGNS[align], colour="bg1" if header else None)


def _number(slide: Any, number: int) -> None:
    """Add the slide's number. A slide shows its number only if it has a copy of the layout's placeholder."""
    *_, original = slide.slide_layout.placeholders
    shape = deepcopy(original.element)
    shape.spPr.clear()
    shape.nvSpPr.cNvPr.set("id", str(max(map(int, slide.element.xpath(".//p:cNvPr/@id"))) + 1))
    shape.xpath(".//a:fld/a:t")[0].text = str(number)
    slide.shapes._spTree.append(shape)
