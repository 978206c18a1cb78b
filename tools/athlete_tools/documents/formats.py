"""Chooses the reader for a file, and refuses files that no reader should open."""

import contextlib
import pkgutil
from collections.abc import Iterator
from pathlib import Path

from athlete.errors import ToolError

LARGEST = 200 << 20
LARGEST_UNPACKED = 1 << 30

PLAIN = (".csv", ".tsv")
SHEETS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", *PLAIN)
WORD = (".docx", ".docm", ".dotx")
SLIDES = (".pptx", ".pptm", ".ppsx", ".potx")
IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".bmp", ".tif", ".tiff")
CONVERTED = {".doc": "docx", ".rtf": "docx", ".odt": "docx", ".ppt": "pptx", ".odp": "pptx"}
ZIPPED = (*WORD, *SLIDES, ".xlsx", ".xlsm", ".xlsb", ".ods", ".odt", ".odp")
PAGED = {
    ".pdf": "pdf.reading:read",
    **dict.fromkeys(SLIDES, "pptx.reading:read"),
    **dict.fromkeys(IMAGES, "images.reading:read"),
    **dict.fromkeys(CONVERTED, "libreoffice:read"),
}
READERS = PAGED | dict.fromkeys(WORD, "docx.reading:read") | dict.fromkeys(SHEETS, "xlsx.reading:read")
CHECKERS = {
    ".docx": "docx.reading:read",
    ".pptx": "integrity:slides",
    ".pdf": "integrity:pdf",
    ".zip": "integrity:archive",
    **dict.fromkeys((".xlsx", ".xls", ".ods"), "xlsx.reading:read"),
    **dict.fromkeys(IMAGES, "integrity:image"),
}

OLE = bytes.fromhex("d0cf11e0a1b11ae1")
ENCRYPTED = "EncryptedPackage".encode("utf-16-le")


def is_document(real: Path) -> bool:
    """Tell whether a file must be converted to be read, as plain text and CSV need not be."""
    return real.suffix.lower() in READERS and real.suffix.lower() not in PLAIN


def read(path: Path, pages: str | None = None) -> str:
    """Return a document as Markdown. `pages`, such as "2,4-6", picks from those that have pages or slides."""
    if (suffix := path.suffix.lower()) not in READERS:
        raise ToolError(f"{path.name} is not a document of a known type. Use read_file.")
    if suffix in PAGED:
        return _call(PAGED[suffix], path, pages)
    notice = f"[A {suffix} file has no fixed pages, so this is all of it.]\n\n" if pages else ""
    return notice + _call(READERS[suffix], path)


def read_sheets(path: Path, sheet: str | None, cells: str | None) -> str:
    """Return a spreadsheet as Markdown: all of it, or one `sheet`, or the range `cells`."""
    if path.suffix.lower() not in (*SHEETS, ".txt"):
        raise ToolError(f"{path.name} is not a spreadsheet. Use read_file.")
    return _call("xlsx.reading:read", path, sheet, cells)


def check(path: Path) -> None:
    """Raise ToolError unless the file opens as its type."""
    _call(CHECKERS[path.suffix.lower()], path)


def _call(function: str, path: Path, *arguments: object) -> str:
    reader = pkgutil.resolve_name(f"{__package__}.{function}")
    with guarded(path):
        return str(reader(path, *arguments))


@contextlib.contextmanager
def guarded(path: Path) -> Iterator[None]:
    """Refuse a file that is too large, empty or locked, and turn a parser's errors in the block into ToolError."""
    size = path.stat().st_size
    suffix = path.suffix.lower()
    if size > LARGEST:
        raise ToolError(f"{path.name} has {size >> 20} MB, and the limit is {LARGEST >> 20} MB. Split it.")
    if not size and suffix not in PLAIN:
        raise ToolError(f"{path.name} is empty. Save it again.")
    try:
        if suffix in ZIPPED:
            _check_package(path)
        yield
    except (ToolError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).replace(str(path), path.name).split())[:120] or type(error).__name__
        raise ToolError(f"{path.name} is damaged, or not really a {suffix} file ({cause}). Save it again.") from None


def _check_package(path: Path) -> None:
    import zipfile

    with path.open("rb") as file:
        if file.read(len(OLE)) == OLE:
            if ENCRYPTED in file.read():
                raise ToolError(f"{path.name} needs a password. Save a copy without one.")
            if path.suffix.lower() in SHEETS:
                return
            raise ToolError(f"{path.name} is in the old Office format under a new name. Save it as {path.suffix}.")
    with zipfile.ZipFile(path) as package:
        if (unpacked := sum(part.file_size for part in package.infolist())) > LARGEST_UNPACKED:
            limit = f"the limit is {LARGEST_UNPACKED >> 20:,} MB"
            raise ToolError(f"{path.name} unpacks to {unpacked >> 20:,} MB, and {limit}. Split it.")
