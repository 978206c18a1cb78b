"""Formulas: the form in which a file stores them, and their results."""

import re

import formualizer
from xlsxwriter.worksheet import FUTURE_FUNCTIONS

from athlete.errors import ToolError

_QUOTED = r""""[^"]*"|'[^']*'"""
_CALL = re.compile(rf"{_QUOTED}|(?<![\w.])([A-Za-z][A-Za-z0-9.]*)\(")
_RANGE = r"\$?[A-Z]+\$?\d*:\$?[A-Z]+\$?\d*"
_RANGE_ARITHMETIC = re.compile(rf"{_RANGE}\s*[-+*/^&<>=]|[-+*/^&<>=]\s*(?:\w*!)?{_RANGE}", re.IGNORECASE)
_PREFIXES = {0: "_xlfn.", 1: "_xlfn.", 2: "_xlfn._xlws."}


def stored(formula: str) -> str:
    """Return a formula as a file stores it: without its `=`, and with the prefixes of newer functions.

    A bad formula is refused, because Excel would call the file damaged.
    """
    text = formula.strip().removeprefix("=")
    try:
        formualizer.parse(f"={text}")
    except formualizer.ParserError:
        advice = "Check its brackets and quotes, and put commas between arguments."
        raise ToolError(f"The formula {formula[:100]!r} cannot be read. {advice}") from None
    return _CALL.sub(_prefixed, text)


def _prefixed(call: re.Match[str]) -> str:
    if not call[1]:
        return call[0]
    name = call[1].upper()
    if name in ("LET", "LAMBDA"):
        raise ToolError(f"Formulas with {name} cannot be written. Put the steps in cells of their own.")
    return f"{_PREFIXES.get(FUTURE_FUNCTIONS.get(name, -1), '')}{name}("


def is_array(formula: str) -> bool:
    """Tell whether a formula does arithmetic on whole ranges, of which Excel would otherwise take one cell each."""
    return bool(_RANGE_ARITHMETIC.search(re.sub(_QUOTED, "", formula)))


def calculate(workbook: bytes) -> tuple[bytes | None, str]:
    """Return the workbook with its formulas' results, or None if they cannot all be trusted, and a report."""
    try:
        result = formualizer.recalculate_xlsx_bytes(workbook, error_location_limit=5)
    except OSError as error:
        cause = "a circular reference" if "#CIRC" in str(error) else str(error).partition(": ")[2][:150]
    else:
        summary = result["summary"]
        if not summary["unknown_functions"]:
            errors = [
                f"{kind} in {', '.join(at['locations'])}" for kind, at in summary.get("error_summary", {}).items()
            ]
            return result["bytes"], f"Formulas give errors: {'; '.join(errors)}." if errors else ""
        cause = "unknown function " + ", ".join(each["name"] for each in summary["unknown_functions"])
    return (
        None,
        f"Formulas could not be calculated ({cause}): they have no value until a spreadsheet app opens the file.",
    )
