"""Reads numbers as people write them: 1,234.50, 1.234,5 €, (300), 12%."""

import re
import unicodedata
from decimal import Decimal
from math import isfinite
from typing import NamedTuple

from athlete_tools.documents.xlsx.reading.sheet import Cell, Percent, exact

CURRENCY = r"[A-Z]{0,2}[$¢£¤¥฿₠-₿]|USD|EUR|GBP|CNY|RMB|JPY|CHF|CAD|AUD|HKD|INR|元|円"

# Three decimals are missing here, because 1.234 can be a thousand.
_PLAIN = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.(?:[0-9]{1,2}|[0-9]{4,}))?")
_WRITTEN = re.compile(
    rf"(?P<sign>[-+])? ?(?P<before>{CURRENCY})? ?(?P<inner>[-+])? ?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ]{0,60}[0-9])?)(?P<exponent>[eE][-+]?[0-9]{1,2})?(?P<trailing>-)?"
    rf" ?(?P<after>{CURRENCY}|%|[^\W\d_]{{1,3}})?"
)
_BRACKETS = re.compile(r"([^()\d]*)\(([^()]+)\)([^()\d]*)")
# Leading zeros, or more digits than any amount has.
_CODE = re.compile(r"0[0-9]+|[0-9]{16,}")
_TYPOGRAPHY = str.maketrans("−–’", "--'")
_UNGROUPED = str.maketrans("", "", ".,' ")
_INDIAN_GROUPS = r"[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"
_NOTATIONS = {
    ".": re.compile(rf"([0-9]*|[1-9][0-9]{{0,2}}(?:[,' ][0-9]{{3}})+|{_INDIAN_GROUPS})(?:\.([0-9]+))?"),
    ",": re.compile(r"([0-9]*|[1-9][0-9]{0,2}(?:[.' ][0-9]{3})+)(?:,([0-9]+))?"),
}


class WrittenNumber(NamedTuple):
    """A number with a unit or separators. Each reading is None where the text does not allow it."""

    with_point: Decimal | None
    with_comma: Decimal | None
    unit: str = ""


def parse_number(cell: Cell) -> Decimal | WrittenNumber | None:
    """Parse the number in a cell, or return None if it holds none."""
    if type(cell) is float or type(cell) is int:
        return exact(cell) if isfinite(cell) else None
    if type(cell) is str:
        return Decimal(cell) if _PLAIN.fullmatch(cell) else _written(cell)
    if type(cell) is Percent:
        points = exact(cell).scaleb(2)
        return WrittenNumber(points, points, "%")
    return None


def _written(text: str) -> WrittenNumber | None:
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_TYPOGRAPHY)
    bracketed = _BRACKETS.fullmatch(text) if "(" in text else None
    match = _WRITTEN.fullmatch("".join(bracketed.groups()).strip() if bracketed else text)
    if not match or _CODE.fullmatch(text) or (match["before"] and match["after"]):
        return None
    signs = [sign for sign in match.group("sign", "inner", "trailing") if sign]
    if bracketed:
        signs.append("-")
    if len(signs) > 1:
        return None

    def reading(mark: str) -> Decimal | None:
        parts = _NOTATIONS[mark].fullmatch(match["digits"])
        if not parts:
            return None
        whole = parts[1].translate(_UNGROUPED)
        return Decimal(f"{signs[0] if signs else ''}{whole}.{parts[2] or 0}{match['exponent'] or ''}")

    written = WrittenNumber(reading("."), reading(","), match["before"] or match["after"] or "")
    return None if written.with_point is None and written.with_comma is None else written
