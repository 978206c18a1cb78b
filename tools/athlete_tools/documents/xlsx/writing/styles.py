"""Cell styles, derived from those that a workbook has."""

from copy import deepcopy
from datetime import datetime

from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_MAX_SIZE, is_datetime

from athlete_tools.documents.ooxml import Element
from athlete_tools.documents.xlsx.writing.cells import Cell
from athlete_tools.documents.xlsx.writing.package import add, child

_EAST_ASIAN_DATES = dict.fromkeys([*range(27, 37), *range(50, 59)], "yyyy-mm-dd")


def _shows_day(code: str) -> bool:
    return is_datetime(code.lower()) in ("date", "datetime")


class Styles:
    """A workbook's cell styles, to which variants are added as cells need them."""

    def __init__(self, root: Element) -> None:
        self._root = root
        self._styles = list(child(root, "cellXfs"))
        own = {int(each.attrib["numFmtId"]): each.attrib["formatCode"] for each in root.iterfind("{*}numFmts/*")}
        self._codes = BUILTIN_FORMATS | _EAST_ASIAN_DATES | own
        self._derived: dict[tuple[int, str, bool], int] = {}

    def fitting(self, style: int, cell: Cell, bold: bool) -> int:
        """Return `style`, or a variant of it with the number format and the boldness that the cell needs."""
        current = self._codes.get(int(self._styles[style].get("numFmtId", 0)), "General")
        suits = _shows_day(current) if isinstance(cell.value, datetime) else current != "General"
        code = cell.format or ("" if suits else cell.natural)
        if current == "@" and not code and not isinstance(cell.value, str) and (cell.formula or cell.value):
            code = "General"
        if code in ("", current) and not bold:
            return style
        if (style, code, bold) not in self._derived:
            self._derived[style, code, bold] = self._derive(style, code, bold)
        return self._derived[style, code, bold]

    def _derive(self, base: int, code: str, bold: bool) -> int:
        style = deepcopy(self._styles[base])
        if code:
            number = max(BUILTIN_FORMATS_MAX_SIZE, max(self._codes) + 1)
            own = self._root.iterfind("{*}numFmts/*")
            if (known := next((each for each in own if each.get("formatCode") == code), None)) is None:
                self._codes[number] = code
                known = add(child(self._root, "numFmts"), "numFmt", numFmtId=number, formatCode=code)
                self._append("numFmts", known)
            style.attrib.update({"numFmtId": known.attrib["numFmtId"], "applyNumberFormat": "1"})
        if bold:
            font = deepcopy(child(self._root, "fonts")[int(style.get("fontId", 0))])
            child(font, "b").set("val", "1")
            style.attrib.update({"fontId": str(self._append("fonts", font)), "applyFont": "1"})
        self._styles.append(style)
        return self._append("cellXfs", style)

    def _append(self, kind: str, entry: Element) -> int:
        entries = child(self._root, kind)
        entries.append(entry)
        entries.set("count", str(len(entries)))
        return len(entries) - 1
