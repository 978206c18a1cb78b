"""Tells what a fetched body is, and turns it into text. Runs in the worker."""

import codecs
import contextlib
import html
import mimetypes
import re
from pathlib import Path

from athlete.errors import ToolError
from athlete.text import encoding_of, printable
from athlete_tools.documents import formats
from athlete_tools.web.fetch import Fetched

LARGEST_TEXT = 10 << 20
HTML = ("text/html", "application/xhtml+xml")
GENERIC_TYPES = ("application/octet-stream", "binary/octet-stream", "application/zip", "application/x-download")
MAIN_PARTS = {"word/document.xml": ".docx", "xl/workbook.xml": ".xlsx", "ppt/presentation.xml": ".pptx"}
OFFICE = {  # which `mimetypes` knows on some machines only
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ".xlsx",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation": ".pptx",
    "application/vnd.oasis.opendocument.spreadsheet": ".ods",
}
DECLARED = re.compile(rb"""<(?:meta\s[^<>]*?charset|\?xml\s[^<>]*?encoding)\s*=\s*["']?([\w-]+)""", re.I)
BYTE_ORDER_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
# Browsers read these labels as their supersets, and pages rely on it.
SUPERSETS = {
    **dict.fromkeys(("gb2312", "gbk"), "gb18030"),
    **dict.fromkeys(("iso8859-1", "ascii"), "cp1252"),
    "big5": "big5hkscs",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
}


def read(fetched: Fetched) -> str:
    """Return a response's body as text. Pages and documents become Markdown."""
    if (suffix := suffix_of(fetched)) in formats.READERS and suffix not in formats.PLAIN:
        file = fetched.body.rename(fetched.body.with_suffix(suffix))
        try:
            return formats.read(file)
        except ToolError as error:
            raise ToolError(str(error).replace(file.name, fetched.url)) from None
    if fetched.body.stat().st_size > LARGEST_TEXT:
        raise ToolError(f"It has over {LARGEST_TEXT >> 20} MB. Save it with download_url.")
    if (text := decode(fetched.body.read_bytes(), fetched.charset)) is None:
        raise ToolError("It is not a page, text or a document of a known type. Save it with download_url.")
    if not text.strip():
        return "[The answer is empty.]"
    if fetched.media_type in HTML or (
        fetched.media_type in GENERIC_TYPES and re.match(r"(?i)\s*<(!doctype )?html", text)
    ):
        from athlete_tools.web import page

        return page.markdown(text, fetched.url)
    return text


def contains(fetched: Fetched, wanted: str) -> bool:
    """Tell whether a response's body holds the text `wanted`."""
    text = decode(fetched.body.read_bytes(), fetched.charset) or ""
    return wanted in text or (fetched.media_type in HTML and wanted in html.unescape(text))


def file_name(fetched: Fetched) -> str:
    """Return a name to save a download under.

    The server's name gets the right suffix if it has another, as `get.php` and `2401.12345` do.
    """
    named = Path(fetched.name).suffix.lower()
    suffix = suffix_of(fetched)
    if named == suffix or (named and suffix not in formats.READERS):
        return fetched.name
    return (fetched.name or "file") + suffix


def suffix_of(fetched: Fetched) -> str:
    """Work out the file suffix that fits a response, from its first bytes, its name and its media type."""
    with fetched.body.open("rb") as file:
        beginning = file.read(len(formats.OLE))
    if beginning.startswith(b"%PDF-"):
        return ".pdf"
    named = Path(fetched.name).suffix.lower()
    if named in formats.READERS and fetched.media_type not in HTML:
        return named
    if beginning.startswith(b"PK") and (suffix := _office_suffix(fetched.body)):
        return suffix
    if fetched.media_type in GENERIC_TYPES:
        return named
    if fetched.media_type == "application/vnd.ms-excel" and not beginning.startswith((formats.OLE, b"PK")):
        return ".csv"  # what Windows calls one
    return OFFICE.get(fetched.media_type) or mimetypes.guess_extension(fetched.media_type) or named


def _office_suffix(body: Path) -> str | None:
    import zipfile

    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(body) as package:
        return next(filter(None, map(MAIN_PARTS.get, package.namelist())), None)
    return None


def decode(data: bytes, charset: str | None) -> str | None:
    """Decode a body, or return None if it is not text.

    The first of the byte order mark, the HTTP header and the page's own declaration that fits the bytes is believed.
    """
    marked = [codec for mark, codec in BYTE_ORDER_MARKS.items() if data.startswith(mark)]
    declared = [label.decode() for label in DECLARED.findall(data[:8192])]
    for label in filter(None, [*marked, charset, *declared]):
        with contextlib.suppress(LookupError, ValueError):
            codec = codecs.lookup(label).name
            text = data.decode(SUPERSETS.get(codec, codec), "replace")
            not_ascii = len(text) - len(text.encode("ascii", "ignore"))
            if text.count("\ufffd") * 10 <= not_ascii:
                return printable(text)
    guessed = encoding_of(data)
    return data.decode(guessed, "replace") if guessed else None
