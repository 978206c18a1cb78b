"""Gives the model one page of a text of any size, and tells it how to read on."""

from pathlib import Path
from typing import TextIO

from athlete.errors import ToolError
from athlete.text import open_text

PAGE = 22_000  # characters
BLOCK = 1 << 20


def page(real: Path, name: str, start_line: int, end_line: int) -> str:
    """Return one page of a text file. Raises ToolError if the file is not text."""
    try:
        with open_text(real) as file:
            return page_of(file, name, start_line, end_line)
    except UnicodeError:
        raise ToolError(f"{name} is not text, nor a document of a known type. Look at it with a command.") from None


def page_of(file: TextIO, name: str, start_line: int, end_line: int) -> str:
    """Return the lines asked for, or as many as fit on a page with a note on how to read on. 0 means no limit."""
    first = max(start_line, 1)
    if 0 < end_line < first:
        raise ToolError(f"end_line {end_line} comes before start_line {first}.")
    text, skipped = _skip(file, first - 1)
    text += file.read(PAGE + 1)
    if not text:
        return f"[{name} is empty]" if first == 1 else f"[{name} ends before line {first}, after {skipped:,} lines]"
    if end_line > 0:
        wanted = end_line - first + 1
        lines = text[:PAGE].split("\n")
        if len(lines) > wanted:
            return "\n".join(lines[:wanted]) + "\n"
    if len(text) <= PAGE:
        return text
    shown, line_end, _ = text[:PAGE].rpartition("\n")
    last = first + shown.count("\n")
    read_on = f'Read on with read_file(path="{name}", start_line={last + 1}).'
    if not line_end:
        return f"{text[:PAGE]}\n[Line {first} is cut here; search_files or a command can reach the rest. {read_on}]"
    return f"{shown}\n[Lines {first} to {last}. {read_on}]"


def _skip(file: TextIO, count: int) -> tuple[str, int]:
    """Skip `count` lines, and return the text that was read beyond them and the number of lines skipped."""
    skipped = 0
    while skipped < count and (block := file.read(BLOCK)):
        if (found := block.count("\n")) >= count - skipped:
            return block.split("\n", count - skipped)[-1], count
        skipped += found
    return "", skipped
