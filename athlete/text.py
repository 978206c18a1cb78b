"""Turns the bytes of a file into text."""

import contextlib
import io
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

SAMPLE = 8 << 20  # bytes of a large file that its encoding is told from

# A short file fits many single-byte code pages equally well ("crème" is "crčme" in Windows-1250), so only one
# is offered for each script.
CODECS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5hkscs", "cp932", "cp949", "cp1251", "cp1252"),
)


def encoding_of(data: bytes) -> str | None:
    """The codec that these bytes were saved with, or None if they are not text."""
    with contextlib.suppress(UnicodeError):  # chardet would load 34 MB of models, only to name the language
        if "\0" not in (text := data.decode()):
            return "utf-8-sig" if text.startswith("\ufeff") else "utf-8"
    import chardet

    found = chardet.detect(
        data, include_encodings=CODECS, max_bytes=len(data), prefer_superset=False, compat_names=False
    )
    return found["encoding"]


@contextlib.contextmanager
def open_text(real: Path | str) -> Iterator[TextIO]:
    """Open a file of any size for reading. Raises UnicodeError if it is not text."""
    with open(real, "rb") as file:
        sample = file.read(min(SAMPLE, os.fstat(file.fileno()).st_size))
        if not (encoding := encoding_of(sample.replace(b"\x1b[", b"["))):  # a log's colours would pass for binary
            raise UnicodeError(f"{real} is not text")
        file.seek(0)
        yield io.TextIOWrapper(file, encoding, errors="replace")


def printable(text: str) -> str:
    """Without the lone surrogates that stand for stray bytes in file names and arguments, which JSON cannot hold."""
    return text.encode(errors="replace").decode()
