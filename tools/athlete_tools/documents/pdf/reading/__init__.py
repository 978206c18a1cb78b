"""Reads a PDF page by page: text, tables, form fields and comments, and scans by OCR."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import pypdfium2 as pdfium
from PIL import Image
from pypdfium2 import raw

from athlete_tools.documents import integrity, layout
from athlete_tools.documents.images import ocr
from athlete_tools.documents.markdown.output import placeholder
from athlete_tools.documents.page_ranges import chosen
from athlete_tools.documents.pdf.reading import content, tables

STAMP = 100  # characters that a scanner or a page header may add to a scan
ICON = 24 * 24  # square points


def read(path: Path, pages: str | None = None) -> str:
    """Return the chosen pages as Markdown, and the names of attached files."""
    reader = ocr.Reader()
    blocks = []
    with integrity.unlocked_pdf(path) as document:
        document.init_forms()
        for number in chosen(pages, len(document)):
            blocks.append(f"## Page {number}")
            try:
                with closing(document[number - 1]) as page:
                    found = [*filter(None, _page(page, number, reader)), *_annotations(page)]
                    blocks += found or ["[blank page]"]
            except pdfium.PdfiumError:
                blocks.append(f"[Page {number} is damaged, and was not read.]")
        blocks += [
            placeholder("attached file, not read", document.get_attachment(index).get_name())
            for index in range(document.count_attachments())
        ]
    return "\n\n".join(blocks)


def _page(page: pdfium.PdfPage, number: int, reader: ocr.Reader) -> Iterator[str]:
    found = content.extract(page)
    letters = "".join(word.text.strip() for line in found.lines for word in line)
    for piece in tables.split(found.lines, found.rules):
        yield piece if isinstance(piece, str) else layout.markdown(piece)
    width, height = page.get_size()
    scanned = len(letters) < STAMP and sum(found.pictures) > width * height / 2
    garbled = letters.count("\ufffd") > len(letters) / 5
    if scanned or garbled or (not letters and (found.pictures or found.shapes)):
        yield reader.read(number, partial(_draw, page))
    elif count := sum(area > ICON for area in found.pictures):
        yield placeholder("picture" if count == 1 else f"{count} pictures", "not read")


def _draw(page: pdfium.PdfPage) -> Image.Image:
    # A long strip, such as a receipt, needs its width to stay legible.
    short, long = sorted(page.get_size())
    with closing(page.render(scale=min(max(ocr.SIDE / long, 1000 / short), 10 * ocr.SIDE / long))) as bitmap:
        picture: Image.Image = bitmap.to_pil().convert("RGB")
    return picture


def _annotations(page: pdfium.PdfPage) -> Iterator[str]:
    fields = {}
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = raw.FPDFAnnot_GetSubtype(annotation)
        if kind == raw.FPDF_ANNOT_WIDGET and page.formenv:
            field = page.formenv, annotation
            name = _string(raw.FPDFAnnot_GetFormFieldName, *field)
            if label := _string(raw.FPDFAnnot_GetFormFieldAlternateName, *field):
                name = f"{label} ({name})"
            fields[name] = _string(raw.FPDFAnnot_GetFormFieldValue, *field) or "(empty)"
        elif kind not in (raw.FPDF_ANNOT_POPUP, raw.FPDF_ANNOT_LINK) and (
            comment := _string(raw.FPDFAnnot_GetStringValue, annotation, b"Contents")
        ):
            yield placeholder("comment", comment)
        raw.FPDFPage_CloseAnnot(annotation)
    if fields:
        yield "\n".join(["Form fields:", *(f"- {name}: {value}" for name, value in fields.items())])


def _string(getter: Callable[..., int], *arguments: object) -> str:
    """Call a pdfium function that returns a string: once for its size, and once for its content."""
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return " ".join(buffer.raw[:-2].decode("utf-16-le", "replace").split())
