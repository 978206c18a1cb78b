"""Cuts Markdown into messages that fit a channel. Each is valid by itself, and nothing is lost."""

import re
from collections.abc import Callable

FENCE = re.compile(r" {0,3}(`{3,}|~{3,})([^`]*)")
TABLE_RULE = re.compile(r"\s*\|?(\s*:?-+:?\s*\|)+(\s*:?-+:?\s*)?")
SEAMS = ("\n\n", "\n", "。", ". ", "；", "，", " ")


def split(markdown: str, limit: int, length: Callable[[str], int] = len) -> list[str]:
    """Cut Markdown into pieces of at most `limit`. `length` is the size of a piece once the channel has rendered it."""
    parts = []
    opening = ""
    start = 0
    while start < len(markdown):
        room = limit - len(opening)
        while True:
            end = _seam(markdown, start, room)
            closing, reopening = _open_block(opening + markdown[start:end], markdown[end : end + 1])
            part = (opening + markdown[start:end]).rstrip() + closing
            if (size := length(part)) <= limit or room == 1:
                break
            room = max(1, min(room - 1, room * limit // size))
        if markdown[start:end].strip():
            parts.append(part.lstrip("\n"))
        opening = reopening if length(reopening) + len(reopening) < limit // 2 else ""
        start = end
    return parts


def _seam(text: str, start: int, room: int) -> int:
    """Return where to cut: at the strongest break in the second half of the room."""
    if start + room >= len(text):
        return len(text)
    found = ((text.rfind(seam, start + room // 2, start + room), seam) for seam in SEAMS)
    return next((at + len(seam) for at, seam in found if at >= 0), start + room)


def _open_block(part: str, following: str) -> tuple[str, str]:
    """Return what closes the code block or table that a part ends in, and what opens it again."""
    fence: re.Match[str] | None = None
    header = previous = ""
    for line in part.removesuffix("\n").split("\n"):
        if marker := FENCE.fullmatch(line):
            closes = fence and marker[1].startswith(fence[1]) and not marker[2].strip()
            fence = None if closes else fence or marker
        elif TABLE_RULE.fullmatch(line) and "|" in previous and not header:
            header = f"{previous}\n{line}\n"
        elif "|" not in line:
            header = ""
        previous = line
    if fence:
        return f"\n{fence[1]}", f"{fence[0]}\n"
    return "", header if following == "|" and part.endswith("\n") else ""
