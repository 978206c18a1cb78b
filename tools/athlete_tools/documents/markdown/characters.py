"""Measures the width of characters, and names those that XML cannot hold."""

import re
from unicodedata import east_asian_width

NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def is_wide(character: str) -> bool:
    """Whether it takes the room of two Latin letters, as Chinese and its punctuation do."""
    return east_asian_width(character) in ("W", "F")


def has_wide(text: str) -> bool:
    return any(map(is_wide, text))


def breadth(text: str) -> int:
    """Return the width of text in Latin letters. A wide character counts as two."""
    return len(text) + (0 if text.isascii() else sum(map(is_wide, text)))
