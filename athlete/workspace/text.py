"""Turns the bytes of a file into text."""

import io
from pathlib import Path

SAMPLE = 8 << 20  # bytes of a large file that its encoding is told from

# A short file fits many single-byte code pages equally well ("crème" is "crčme" in Windows-1250), so only one
# is offered for each script.
CODECS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5hkscs", "cp932", "cp949", "cp1251", "cp1252"),
)


def encoding_of(data: bytes) -> str | None:
    """The codec that these bytes were saved with, or None if they are not text."""
    import chardet

    found = chardet.detect(
        data, include_encodings=CODECS, max_bytes=len(data) + 1, prefer_superset=False, compat_names=False
    )
    return "utf-8" if found["encoding"] == "ascii" else found["encoding"]  # so that an edit can add any character


def open_text(real: Path) -> io.TextIOWrapper:
    """Open a file of any size for reading. Raises UnicodeError if it is not text."""
    with real.open("rb") as file:
        encoding = encoding_of(file.read(SAMPLE).replace(b"\x1b[", b"["))  # a log's colour codes would pass for binary
    if not encoding:
        raise UnicodeError(f"{real.name} is not text")
    return real.open(encoding=encoding, errors="replace")


def printable(text: str) -> str:
    """Without the lone surrogates that stand for stray bytes in file names and arguments, which JSON cannot hold."""
    return text.encode(errors="replace").decode()
