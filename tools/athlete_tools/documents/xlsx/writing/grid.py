"""The cells in the XML of one sheet."""

import re
from collections.abc import Iterator
from datetime import datetime

from openpyxl.formula.translate import Translator
from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter
from openpyxl.utils.datetime import to_excel
from openpyxl.worksheet.cell_range import CellRange

from athlete.errors import ToolError
from athlete_tools.documents.ooxml import Element
from athlete_tools.documents.xlsx.writing import formulas
from athlete_tools.documents.xlsx.writing.cells import Cell
from athlete_tools.documents.xlsx.writing.package import add, child

Place = tuple[int, int]
"""A row and a column, from 1."""

_NEEDS_ESCAPE = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def address(place: Place) -> str:
    return f"{get_column_letter(place[1])}{place[0]}"


def holds(area: CellRange, place: Place) -> bool:
    """Tell whether a cell lies in a range."""
    return area.min_row <= place[0] <= area.max_row and area.min_col <= place[1] <= area.max_col


class Grid:
    """Reads and changes the cells of one sheet's XML, by row and column."""

    def __init__(self, root: Element) -> None:
        self._root = root
        self._data = child(root, "sheetData")
        self._rows: dict[int, Element] = {}
        self._cells: dict[Place, Element] = {}
        number = 0
        for row in self._data:  # Addresses are optional, and new cells would shift those without one.
            number = int(row.get("r", number + 1))
            column = 0
            row.set("r", str(number))
            self._rows[number] = row
            for cell in row.iterchildren("{*}c"):
                column = coordinate_to_tuple(cell.attrib["r"])[1] if cell.get("r") else column + 1
                cell.set("r", address((number, column)))
                self._cells[number, column] = cell
        filled = [place for place, cell in self._cells.items() if len(cell)]
        self.first_row, self.last_row = min(filled, default=(0, 0))[0], max(filled, default=(0, 0))[0]

    def style(self, place: Place) -> int:
        """Return the index of a cell's style: its own, or else its row's or its column's."""
        if place in self._cells:
            return int(self._cells[place].get("s", 0))
        if (row := self._rows.get(place[0])) is not None and row.get("customFormat") in ("1", "true"):
            return int(row.get("s", 0))
        columns = self._root.iterfind("{*}cols/*")
        spanning = (each for each in columns if int(each.attrib["min"]) <= place[1] <= int(each.attrib["max"]))
        return next((int(each.get("style", 0)) for each in spanning), 0)

    def copy_look(self, source: int, rows: range) -> None:
        """Give rows the height and the cell styles of another."""
        model = self._rows[source]
        styles = {coordinate_to_tuple(c.attrib["r"])[1]: c.get("s", "0") for c in model.iterchildren("{*}c")}
        kept = ["s", "customFormat"]
        if model.get("customHeight") in ("1", "true"):
            kept += ["ht", "customHeight"]
        for number in rows:
            self._row(number).attrib.update({key: model.attrib[key] for key in kept if key in model.attrib})
            for column, style in styles.items():
                self._cell((number, column)).set("s", style)

    def release(self, changes: dict[Place, Cell]) -> None:
        """Detach the cells that will change from shared and array formulas.

        Raises ToolError for a cell inside a merged range or an array, other than its first.
        """
        bound = {CellRange(each.attrib["ref"]).coord: "merged range" for each in self._root.iterfind("{*}mergeCells/*")}
        bound |= {area.coord: "array formula" for area in self._arrays()}
        rows = {row for row, _ in changes}
        for reference, kind in bound.items():
            area = CellRange(reference)
            corner = area.min_row, area.min_col
            inside = [(r, c) for r in range(area.min_row, area.max_row + 1) if r in rows for _, c in area.top]
            if kind == "array formula" and corner in changes:
                self._forget(area)
            elif hit := [at for at in inside if at != corner and changes.get(at, Cell()) != Cell()]:
                raise ToolError(f"{address(hit[0])} lies in the {kind} {reference}. Set {address(corner)} instead.")
        self._unshare(changes)

    def put(self, place: Place, cell: Cell, style: int, epoch: datetime) -> None:
        """Replace a cell's content and style. Dates count from `epoch`."""
        element = self._cell(place)
        element.clear()
        element.attrib.update({"r": address(place), "s": str(style)})
        match cell.value:
            case _ if cell.formula:
                array = {"t": "array", "ref": address(place)} if formulas.is_array(cell.formula) else {}
                add(element, "f", **array).text = cell.formula
            case str(text):
                element.set("t", "inlineStr")
                words = add(add(element, "is"), "t")
                words.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
                words.text = _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)
            case bool(truth):
                element.set("t", "b")
                add(element, "v").text = str(int(truth))
            case datetime() as moment:
                add(element, "v").text = str(to_excel(moment, epoch))  # type: ignore[no-untyped-call]
            case int() | float():
                add(element, "v").text = str(cell.value)

    def tidy(self) -> None:
        """Put rows and cells in order, as Excel demands, and state the sheet's extent."""
        for number in sorted(self._rows):
            self._data.append(self._rows[number])
        for place in sorted(self._cells, reverse=True):
            self._rows[place[0]].insert(0, self._cells[place])
        corner = max(self._rows, default=1), max((column for _, column in self._cells), default=1)
        child(self._root, "dimension", after=("sheetPr",)).set("ref", f"A1:{address(corner)}")

    def forget_results(self) -> None:
        """Remove the stored results of all formulas."""
        for area in self._arrays():
            self._forget(area)
        for cell in self._cells.values():
            if cell.find("{*}f") is not None:
                _drop_value(cell)

    def _arrays(self) -> Iterator[CellRange]:
        return (CellRange(each.attrib["ref"]) for each in self._data.iterfind("*/*/{*}f[@t='array'][@ref]"))

    def _forget(self, area: CellRange) -> None:
        for place in area.cells:
            if place in self._cells:
                _drop_value(self._cells[place])

    def _unshare(self, changes: dict[Place, Cell]) -> None:
        """Give cells their own copy of a shared formula whose first cell changes. Only that cell stores it."""
        shared = [
            (place, formula)
            for place, cell in self._cells.items()
            for formula in cell.iterchildren("{*}f")
            if formula.get("t") == "shared"
        ]
        lost = {f.get("si"): Translator(f"={f.text}", address(at)) for at, f in shared if f.text and at in changes}
        for place, formula in shared:
            if origin := lost.get(formula.get("si")):
                formula.attrib.clear()
                formula.text = origin.translate_formula(address(place))[1:]

    def _row(self, number: int) -> Element:
        if number not in self._rows:
            self._rows[number] = add(self._data, "row", r=number)
        return self._rows[number]

    def _cell(self, place: Place) -> Element:
        if place not in self._cells:
            row = self._row(place[0])
            row.attrib.pop("spans", "")
            self._cells[place] = add(row, "c", r=address(place))
        return self._cells[place]


def _drop_value(cell: Element) -> None:
    cell.attrib.pop("t", "")
    cell[:] = cell.findall("{*}f")
