"""The program's own messages, in the language of whoever is being served."""

import contextlib
import functools
import os
import re
import tomllib
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

LOCALE = os.environ.get("LC_ALL") or os.environ.get("LC_MESSAGES") or os.environ.get("LANG") or ""

language = ContextVar("language", default="zh" if LOCALE.startswith("zh") else "en")
"""Each session's runner sets this for itself."""

_files = [Path(__file__).with_name("messages.toml")]


def say(key: str, /, **values: object) -> str:
    """Return a message in the present language, with its blanks filled."""
    return catalogue()[key][language.get()].format(**values)


@contextlib.contextmanager
def speaking(wanted: str) -> Iterator[None]:
    """Use another language inside the block. An empty one changes nothing."""
    token = language.set(wanted or language.get())
    try:
        yield
    finally:
        language.reset(token)


def some(items: list[str], most: int, separator: str) -> str:
    """Join the first few items, and say how many more there are."""
    shown = items[:most]
    if len(items) > most:
        shown.append(say("and_more", count=len(items) - most))
    return separator.join(shown)


def amount(size: int) -> str:
    """Return a number of bytes, as a person would say it."""
    for unit, scale in (("GB", 1 << 30), ("MB", 1 << 20)):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size / 1024:,.1f} kB"


def language_of(text: str) -> str:
    """Return the language that a text is written in, by its script. Empty if it has too few words to tell."""
    characters = len(re.findall("[\u4e00-\u9fff]", text))
    words = len(re.findall("[A-Za-z]{2,}", text))
    if characters > words:
        return "zh"
    return "en" if words >= 3 else ""


@functools.cache
def catalogue() -> dict[str, dict[str, str]]:
    """Return every message, by key and language."""
    return {key: texts for file in _files for key, texts in tomllib.loads(file.read_text(encoding="utf-8")).items()}


def add_messages(file: Path) -> None:
    """Add a plug-in's own messages: a TOML file with `KEY.en` and `KEY.zh` for each."""
    _files.append(file)
    catalogue.cache_clear()
