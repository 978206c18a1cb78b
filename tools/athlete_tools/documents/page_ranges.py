"""Parses page ranges such as "2,4-6"."""

import re

from athlete.errors import ToolError

SPAN = re.compile(r"(-?[1-9]\d{0,8})(?:-(-?[1-9]\d{0,8}))?")


def chosen(pages: str | None, count: int) -> list[int]:
    """Return the page numbers that `pages` names, or all.

    They count from 1. As in MinerU, -1 is the last page, so `2--2` ends one before it.
    """
    if not pages or not pages.strip():
        return list(range(1, count + 1))
    numbers: set[int] = set()
    for part in "".join(pages.split()).split(","):
        if not (span := SPAN.fullmatch(part)):
            raise ToolError(f'{part[:20]!r} is not a page or a range. Give pages like "2,4-6".')
        first = _from_start(int(span[1]), count)
        last = _from_start(int(span[2] or span[1]), count)
        if not 1 <= first <= min(last, count):
            raise ToolError(f"There is no page {part}. Ask for pages from 1 to {count}.")
        numbers.update(range(first, min(last, count) + 1))
    return sorted(numbers)


def _from_start(number: int, count: int) -> int:
    return number if number > 0 else count + 1 + number
