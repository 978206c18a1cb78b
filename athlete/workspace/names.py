"""Names for files that come from outside, as attachments and downloads do."""

import itertools
import os
import re
import unicodedata
from collections.abc import Iterator

LONGEST_STEM = 200  # bytes; file systems allow 255 for the whole name


def numbered(name: str) -> Iterator[str]:
    """Yield the names to try while one is taken: a.txt, a (2).txt, and so on."""
    stem, suffix = os.path.splitext(name)
    yield name
    yield from (f"{stem} ({number}){suffix}" for number in itertools.count(2))


def safe_name(name: str) -> str:
    """Return a name without folders or control characters, which any file system takes."""
    last = unicodedata.normalize("NFC", re.split(r"[/\\]", name)[-1])
    stem, suffix = os.path.splitext("".join(c for c in last if unicodedata.category(c) not in ("Cc", "Cs")).strip())
    stem = stem.encode()[:LONGEST_STEM].decode(errors="ignore")
    return (stem if stem.strip(".") and stem != ".git" else "file") + suffix[:10]
