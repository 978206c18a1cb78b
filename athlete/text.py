"""Turns the bytes of a file into text, and clears text of what cannot be stored or seen."""

import contextlib
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

SAMPLE = 8 << 20  # bytes of a large file that its encoding is told from

# A short file fits many single-byte code pages equally well ("crème" is "crčme" in Windows-1250), so only one
# is offered for each script.
CODECS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("gb18030", "big5hkscs", "cp932", "cp949", "cp1251", "cp1252"),
)
TERMINAL_CODES = bytes.maketrans(b"\a\b\x1b", b"   ")  # a log's colours and progress bars would pass for binary
JOINERS = "\u200c\u200d"
IDLE_JOINERS = re.compile(rf"(?<=[{JOINERS}])[{JOINERS}]|(?<![^\0-\x7f])[{JOINERS}]+(?![^\0-\x7f])")
EMOJI = range(0x1F000, 0x1FB00)  # Python takes those that are newer than itself for unprintable


def encoding_of(data: bytes) -> str | None:
    """Return the codec that these bytes were saved with, or None if they are not text."""
    import chardet

    data = data.translate(TERMINAL_CODES)
    found = chardet.detect(data, include_encodings=CODECS, max_bytes=len(data) or 1, compat_names=False)["encoding"]
    return "utf-8" if found == "ascii" else found  # so that any character can be written into it


def decode(data: bytes) -> str:
    """Return the text of a file that is meant to be one. What cannot be read becomes U+FFFD."""
    return data.decode(encoding_of(data) or "utf-8", "replace")


@contextlib.contextmanager
def open_text(real: Path | str) -> Iterator[TextIO]:
    """Open a file of any size for reading. Raises UnicodeError if it is not text."""
    with open(real, "rb") as file:
        sample = file.read(min(SAMPLE, os.fstat(file.fileno()).st_size))
        if not (encoding := encoding_of(sample)):
            raise UnicodeError(f"{real} is not text")
        file.seek(0)
        yield io.TextIOWrapper(file, encoding, errors="replace")


def printable(text: str) -> str:
    """Without the lone surrogates that stand for stray bytes in file names and arguments, which JSON cannot hold."""
    return text.encode(errors="replace").decode()


def visible(text: str) -> str:
    """Without what a reader cannot see. A lone joiner beside emoji, Persian or Indic letters shapes them, and stays."""
    kept = (each for each in text if each.isprintable() or each.isspace() or each in JOINERS or ord(each) in EMOJI)
    return IDLE_JOINERS.sub("", "".join(kept))
