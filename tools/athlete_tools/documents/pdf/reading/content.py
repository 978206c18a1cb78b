"""What a PDF page draws: words, rules and pictures, turned so that the text is upright."""

import ctypes
import math
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import pairwise, takewhile
from statistics import mode
from typing import Any

import pypdfium2 as pdfium
from pypdfium2 import PdfMatrix, raw

from athlete_tools.documents.layout import Box, Line

HYPHEN = "\x02"  # pdfium's mark for a word that goes on in the next line
WORD = re.compile(r"[^\s\x02\u2e80-\ufaff\uff00-\uffef]+\x02?|\S")  # each CJK character stands alone
UNMAPPED = re.compile(r"[\x00\x01\x03-\x08\x0e-\x1b\ud800-\udfff\ufffe\uffff]")
LOOKALIKES = {
    code: unicodedata.normalize("NFKC", chr(code)) for code in (*range(0x2F00, 0x2FD6), *range(0xFB00, 0xFB07))
}
UPRIGHT = {
    0: PdfMatrix(1, 0, 0, -1),
    90: PdfMatrix(0, 1, 1, 0),
    180: PdfMatrix(-1, 0, 0, 1),
    270: PdfMatrix(0, -1, -1, 0),
}
THIN = 3  # points
MOST_SEGMENTS = 1000  # a longer path is a drawing


@dataclass
class Content:
    """What one page draws. `rules` are its straight lines, and `shapes` counts its other drawings."""

    lines: list[Line]
    rules: list[Box] = field(default_factory=list)
    pictures: list[float] = field(default_factory=list)  # their areas
    shapes: int = 0


def extract(page: pdfium.PdfPage) -> Content:
    """Extract a page's content."""
    with closing(page.get_textpage()) as text:
        stated = page.get_rotation()
        rotation = _rotation(text, stated)
        upright = UPRIGHT[rotation]
        page.set_rotation(rotation)  # pdfium orders a line's words as they are shown
        with closing(text if rotation == stated else page.get_textpage()) as shown:
            found = Content(_lines(shown.raw, shown.count_chars(), upright))
    for index in range(raw.FPDFPage_CountObjects(page)):
        _collect(raw.FPDFPage_GetObject(page.raw, index), upright, found)
    return found


def _rotation(text: pdfium.PdfTextPage, stated: int) -> int:
    """How far to turn the page clockwise for most of its text to be upright."""
    count = text.count_chars()
    angles = (
        round(-raw.FPDFText_GetCharAngle(text, index) / (math.pi / 2)) % 4 * 90
        for index in range(0, count, count // 40 + 1)
        if not raw.FPDFText_IsGenerated(text, index)
    )
    return int(mode([*angles] or [stated]))


def _lines(handle: Any, count: int, upright: PdfMatrix) -> list[Line]:
    """Return the words, line by line, in the order that they are drawn.

    That is nearly always the author's order. Each word has its space before it.
    """
    codes = map(partial(raw.FPDFText_GetUnicode, handle), range(count))
    text = "".join([chr(code) if code <= sys.maxunicode else "\ufffd" for code in codes])
    first, last = raw.FS_RECTF(), raw.FS_RECTF()
    seen: defaultdict[tuple[str, int], list[Box]] = defaultdict(list)
    lines: list[Line] = []
    end = 0
    broken = True
    for match in WORD.finditer(text):
        gap = text[end : match.start()]
        end = match.end()
        broken |= "\n" in gap
        raw.FPDFText_GetLooseCharBox(handle, match.start(), first)
        raw.FPDFText_GetLooseCharBox(handle, end - 1, last)
        x0, y0 = upright.on_point(min(first.left, last.left), min(first.bottom, last.bottom))
        x1, y1 = upright.on_point(max(first.right, last.right), max(first.top, last.top))
        spelling = _spelled(match[0])
        word = Box(" " + spelling if gap else spelling, min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))
        if _overprints(word, seen):
            continue
        if spelling[-1].isdigit() and len(spelling) > 1 and (first.top, first.bottom) != (last.top, last.bottom):
            letters = [_letter(handle, index, upright) for index in range(match.start(), end)]
            if raised := sum(1 for _ in takewhile(partial(_is_raised, letters[0]), reversed(letters))):
                word = word._replace(text=f"{word.text[:-raised]}<sup>{word.text[-raised:]}</sup>")
        if lines and _is_raised(before := lines[-1][-1], word) and abs(word.left - before.right) < word.height / 8:
            lines[-1][-1] = before._replace(text=f"{before.text}<sup>{spelling}</sup>", right=word.right)
            continue
        if broken and not (lines and word.level_with(lines[-1][-1]) and word.left > lines[-1][-1].left):
            lines.append([])
        lines[-1].append(word)
        broken = match[0].endswith(HYPHEN)
    return lines


def _letter(handle: Any, index: int, upright: PdfMatrix) -> Box:
    rectangle = raw.FS_RECTF()
    raw.FPDFText_GetLooseCharBox(handle, index, rectangle)
    return Box("", *upright.on_rect(rectangle.left, rectangle.bottom, rectangle.right, rectangle.top))


def _is_raised(base: Box, box: Box) -> bool:
    """Tell whether `box` is a superscript of `base`. It would otherwise read as one more digit."""
    return base.top < box.bottom < base.bottom - base.height / 4 and box.height < 0.9 * base.height


@lru_cache(10_000)
def _spelled(word: str) -> str:
    paired = word.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return UNMAPPED.sub("\ufffd", paired).replace(HYPHEN, "-").translate(LOOKALIKES)


def _overprints(word: Box, seen: defaultdict[tuple[str, int], list[Box]]) -> bool:
    """Whether the word is there already. Bold is often made by printing it again, a hair to one side."""
    text = word.text.lstrip()
    band = int(word.top // THIN)
    for near in (band - 1, band, band + 1):
        for other in seen.get((text, near), ()):
            slack = min(word.right - word.left, word.height) / 5
            if abs(other.left - word.left) < slack and abs(other.top - word.top) < slack:
                return True
    seen[text, band].append(word)
    return False


def _collect(item: Any, outer: PdfMatrix, found: Content) -> None:
    """Add a page object's rules, pictures and shapes to `found`."""
    kind = raw.FPDFPageObj_GetType(item)
    if kind == raw.FPDF_PAGEOBJ_TEXT:
        return
    own = raw.FS_MATRIX()
    raw.FPDFPageObj_GetMatrix(item, own)
    matrix = PdfMatrix.from_raw(own).multiply(outer)
    if kind == raw.FPDF_PAGEOBJ_FORM:
        for index in range(raw.FPDFFormObj_CountObjects(item)):
            _collect(raw.FPDFFormObj_GetObject(item, index), matrix, found)
    elif kind == raw.FPDF_PAGEOBJ_IMAGE:
        found.pictures.append(abs(matrix.a * matrix.d - matrix.b * matrix.c))
    elif kind == raw.FPDF_PAGEOBJ_PATH:
        found.rules += _rules(item, matrix)
        if raw.FPDFPath_CountSegments(item) > 5:  # more than a rectangle; perhaps outlined letters
            found.shapes += 1


def _rules(path: Any, matrix: PdfMatrix) -> Iterator[Box]:
    """Yield a path's horizontal and vertical lines, whether they are strokes or thin filled shapes."""
    if (count := raw.FPDFPath_CountSegments(path)) > MOST_SEGMENTS:
        return
    x = ctypes.c_float()
    y = ctypes.c_float()
    stroked = ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path, ctypes.c_int(), stroked)
    figures: list[list[tuple[float, float]]] = [[]]
    for index in range(count):
        segment = raw.FPDFPath_GetPathSegment(path, index)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        if raw.FPDFPathSegment_GetType(segment) == raw.FPDF_SEGMENT_MOVETO:
            figures.append([])
        figures[-1].append(matrix.on_point(x.value, y.value))
    for figure in filter(None, figures):
        for points in pairwise(figure) if stroked.value else (figure,):
            xs, ys = zip(*points, strict=True)
            left, top, right, bottom = min(xs), min(ys), max(xs), max(ys)
            if (right - left < THIN) != (bottom - top < THIN):
                yield Box("", left, top, right, bottom)
