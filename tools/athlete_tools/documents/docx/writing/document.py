"""A new Word document: its page, title and properties."""

from collections.abc import Callable
from datetime import UTC, datetime
from io import BytesIO
from pathlib import Path

import docx
from docx.document import Document
from docx.oxml.ns import qn
from docx.shared import Mm

from athlete.errors import ToolError
from athlete_tools.documents.docx.writing.markup import add
from athlete_tools.documents.docx.writing.renderer import Renderer
from athlete_tools.documents.docx.writing.styles import default_styles
from athlete_tools.documents.markdown.blocks import parse, plain
from athlete_tools.documents.markdown.titles import promote

_LEFTOVERS = ("thumbnail", "extended-properties", "stylesWithEffects", "customXml")


def write(content: str, locate: Callable[[str], Path]) -> bytes:
    """Return the .docx file for Markdown `content`. `locate` gives the path to read for an image's source."""
    blocks = parse(content)
    if not blocks:
        raise ToolError("The content is empty. Give the document's text as Markdown.")
    document = _blank()
    title, blocks = promote(blocks)
    if title:
        document.core_properties.title = plain(title.text)[:255]
    Renderer(document, locate).insert(blocks)
    file = BytesIO()
    document.save(file)
    return file.getvalue()


def _blank() -> Document:
    """Make an empty document from python-docx's template, without its look, its author and its Word 2010 mode."""
    document = docx.Document()
    for relationships in (document.part.package.rels, document.part.rels):
        for key, relationship in list(relationships.items()):
            if relationship.reltype.endswith(_LEFTOVERS):
                del relationships[key]
    document.styles.element[:] = list(default_styles())
    del document.part.numbering_part.element[:]

    settings = document.settings.element
    settings.xpath(".//w:compatSetting[@w:name='compatibilityMode']")[0].set(qn("w:val"), "15")
    settings.find(qn("w:themeFontLang")).set(qn("w:eastAsia"), "zh-CN")
    settings.remove(settings.find(qn("w:zoom")))

    properties = document.core_properties
    properties.author = properties.comments = ""
    properties.created = properties.modified = datetime.now(UTC)

    page = document.sections[0]
    page.page_width, page.page_height = Mm(210), Mm(297)
    page.left_margin = page.right_margin = page.top_margin = page.bottom_margin = Mm(25)
    number = add(page.footer.paragraphs[0]._p, "fldSimple", instr="PAGE")
    add(add(number, "r"), "t").text = "1"
    return document
