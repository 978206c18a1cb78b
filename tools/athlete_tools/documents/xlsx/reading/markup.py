"""Finds in the XML of an xlsx sheet what calamine leaves out: bare formulas, long integers and telling formats."""

import html
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile, is_zipfile

from lxml import etree

from athlete_tools.documents.xlsx.reading.ranges import column_number
from athlete_tools.documents.xlsx.reading.sheet import Cell, Grid, Percent, counted

# Patterns, because walking the XML of a large sheet takes several times as long as reading it.
_PREFIX = re.compile(rb"<(\w+:)worksheet\b")
_COLUMN = re.compile(rb' r="([A-Z]+)')
_ROW = re.compile(rb'<row [^>]*?\br="(\d+)')
_ADDRESS = re.compile(rb'\br="([A-Z]+)(\d+)"')
_FORMULA = re.compile(rb"<f\b[^>]*?(?:/>|>([^<]*)</f>)\s*(?:<v\b[^>/]*>([^<]*))?")
_LONG_INTEGER = re.compile(rb"<v>(-?\d{16,})</v>")

_BUILT_IN_FORMATS = {"9": "0%", "10": "0.00%"}
_LITERAL = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]')


@dataclass(frozen=True)
class Markup:
    """The raw XML of one sheet, and what is needed to interpret it."""

    xml: bytes
    formats: dict[int, str]
    """The number formats that change what a number means (`0%`, `00000`), by style."""
    recalculates: bool
    """Whether the workbook asks to be calculated when it is opened."""

    def is_scattered(self) -> bool:
        """Whether the rectangle around the cells is far larger than the cells themselves."""
        width = max((column_number(letters.decode()) for letters in set(_COLUMN.findall(self.xml))), default=0)
        last_row = _ROW.match(self.xml, max(self.xml.rfind(b"<row "), 0))
        return bool(last_row and int(last_row[1]) * width > len(self.xml) + 1_000_000)

    def restore(self, grid: Grid) -> list[str]:
        """Correct the cells of the grid in place, and return notes for the model."""
        for match in _LONG_INTEGER.finditer(self.xml):
            cells, index = self._locate(grid, match)
            if isinstance(cells[index], float):
                cells[index] = int(match[1])
        if styles := "|".join(map(str, self.formats)):
            for match in re.finditer(f' s="({styles})"[^>/]*>'.encode(), self.xml):
                cells, index = self._locate(grid, match)
                cells[index] = _formatted(cells[index], self.formats[int(match[1])])
        formulas = self._uncalculated()
        for match in formulas:
            cells, index = self._locate(grid, match)
            cells[index] = "=" + html.unescape((match[1] or b"(shared formula)").decode())
        if not formulas:
            return []
        return [
            f"No cached value for {counted(len(formulas), 'formula')}, shown as =… and not counted: "
            "recalculate the file (for example with LibreOffice) to get the values."
        ]

    def _uncalculated(self) -> list[re.Match[bytes]]:
        formulas = list(_FORMULA.finditer(self.xml))
        # XlsxWriter stores 0 as the result of every formula.
        if self.recalculates and all(match[2] == b"0" for match in formulas):
            return formulas
        return [match for match in formulas if not match[2] and b't="str"' not in self._cell_tag(match)]

    def _cell_tag(self, match: re.Match[bytes]) -> bytes:
        start = self.xml.rfind(b"<", 0, match.start())
        return self.xml[start : match.end()]

    def _locate(self, grid: Grid, match: re.Match[bytes]) -> tuple[list[Cell], int]:
        """The row and index of the cell that a match lies in, or a spare cell if the file gives no address."""
        address = _ADDRESS.search(self._cell_tag(match))
        if not address:
            return [None], 0
        cells = grid.setdefault(int(address[2]), [])
        column = column_number(address[1].decode())
        cells.extend([None] * (column - len(cells)))
        return cells, column - 1


def markups(path: Path, names: list[str]) -> Iterator[Markup | None]:
    """Yield the markup of each named sheet in turn, or None for each if the file is not an xlsx."""
    if is_zipfile(path):
        with ZipFile(path) as archive:
            parts = {name.lower().replace("\\", "/"): name for name in archive.namelist()}

            def content(part: str) -> bytes:
                name = parts.get(posixpath.normpath(posixpath.join("/xl", part)).lower()[1:])
                return archive.read(name) if name else b"<none/>"

            book = etree.fromstring(content("workbook.xml"))
            links = etree.fromstring(content("_rels/workbook.xml.rels"))
            targets = {link.get("Id"): link.get("Target", "") for link in links}
            sheets = {
                sheet.get("name"): targets.get(value, "")
                for sheet in book.iterfind("{*}sheets/{*}sheet")
                for key, value in sheet.items()
                if key.endswith("}id")
            }
            formats = _meaningful_formats(etree.fromstring(content("styles.xml")))
            recalculates = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
            for name in names:
                yield Markup(_unprefixed(content(sheets[name])), formats, recalculates) if name in sheets else None
    else:
        yield from [None] * len(names)


def _unprefixed(xml: bytes) -> bytes:
    prefix = _PREFIX.search(xml, 0, 1000)
    return xml.replace(b"<" + prefix[1], b"<").replace(b"</" + prefix[1], b"</") if prefix else xml


def _meaningful_formats(styles: etree._Element) -> dict[int, str]:
    custom = {each.get("numFmtId", ""): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    known = _BUILT_IN_FORMATS | custom
    codes = (known.get(style.get("numFmtId", ""), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    return {
        style: code
        for style, code in enumerate(codes)
        if "%" in _LITERAL.sub("", code) or re.fullmatch(r"00[0\\ -]*", code)
    }


def _formatted(cell: Cell, code: str) -> Cell:
    if isinstance(cell, bool) or not isinstance(cell, int | float):
        return cell
    if "%" in code:
        return Percent(cell)
    if cell < 0 or cell % 1 or len(str(int(cell))) > code.count("0"):
        return cell
    digits = iter(str(int(cell)).zfill(code.count("0")))
    return re.sub("0", lambda _: next(digits), code.replace("\\", ""))
