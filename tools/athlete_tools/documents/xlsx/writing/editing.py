"""Edits a workbook in its XML, because a library that loads and saves it loses charts, pivots and more."""

import re
from itertools import zip_longest
from pathlib import Path

from lxml import etree
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH
from openpyxl.worksheet.cell_range import CellRange

from athlete.errors import ToolError
from athlete_tools.documents.formats import guarded
from athlete_tools.documents.xlsx.writing import formulas
from athlete_tools.documents.xlsx.writing.arguments import Formatted, Given, Rows
from athlete_tools.documents.xlsx.writing.cells import Cell, check_names, check_size, to_cell, width
from athlete_tools.documents.xlsx.writing.grid import Grid, Place, address, holds
from athlete_tools.documents.xlsx.writing.package import Package, add, child
from athlete_tools.documents.xlsx.writing.styles import Styles

_ADDRESS = re.compile(r"\$?([A-Za-z]{1,3})\$?([1-9][0-9]{0,6})")
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")
# Ways for a formula to reach a sheet without naming it: text, a table, a run of sheets.
_INDIRECT = r"indirect\(|\[|:[^!(),]{1,64}!"


def edit(path: Path, sheet: str | None, cells: dict[str, Given], rows: Rows, new_sheet: bool) -> tuple[bytes, str]:
    """Set cells and append rows. Returns the changed file, and a report for the model."""
    if path.suffix.lower() not in (".xlsx", ".xlsm"):
        raise ToolError(f"{path.name} is no .xlsx or .xlsm file. Use edit_file for CSV; otherwise write a new .xlsx.")
    if not (cells or any(rows) or new_sheet):
        raise ToolError("There is nothing to change. Give `cells`, `append_rows` or `new_sheet`.")
    if any(isinstance(c, Formatted) and c.value is None and not c.formula for c in cells.values()):
        raise ToolError('A cell has neither a value nor a formula. Give one with the format, or "" to clear it.')
    changes = {_place(name): to_cell(given) for name, given in cells.items()}
    appended = [list(map(to_cell, row)) for row in rows]
    with guarded(path):
        book = _Book(Package(path.read_bytes()))
        if new_sheet:
            book.add_sheet(sheet or "", appended)
        name = book.find(sheet)
        done = book.change(name, changes, appended)
        data, report = book.recalculated(name)
    return data, f"{done} {report}".strip()


def _place(name: str) -> Place:
    if not (found := _ADDRESS.fullmatch(name.strip())):
        raise ToolError(f"{name!r} is not the address of one cell. Give one such as B2, and its sheet in `sheet`.")
    place = coordinate_to_tuple(found[1] + found[2])
    check_size(*place)
    return place


class _Book:
    """A workbook that is being edited."""

    def __init__(self, package: Package) -> None:
        self._package = package
        (self._main,) = package.related("", "officeDocument").values()
        self._root = package.edit(self._main)
        parts = package.related(self._main, "worksheet")
        self._sheets = {
            sheet.attrib["name"]: parts[value]
            for sheet in child(self._root, "sheets")
            for key, value in sheet.items()
            if key.endswith("}id") and value in parts
        }

    def find(self, sheet: str | None) -> str:
        matches = [name for name in self._sheets if not sheet or name.lower() == sheet.lower()]
        if len(matches) != 1:
            raise ToolError(f"Give `sheet` as one of {list(self._sheets)}, or set `new_sheet` to add one.")
        return matches[0]

    def add_sheet(self, name: str, rows: list[list[Cell]]) -> None:
        sheets = child(self._root, "sheets")
        check_names([*(each.attrib["name"] for each in sheets if each.attrib["name"].lower() != "history"), name])
        xml = f'<worksheet xmlns="{etree.QName(self._root).namespace}"/>'
        key, self._sheets[name] = self._package.create(self._main, "worksheet", xml)
        entry = add(sheets, "sheet", name=name, sheetId=max(int(each.attrib["sheetId"]) for each in sheets) + 1)
        entry.set(next(attribute for attribute in sheets[0].attrib if attribute.endswith("}id")), key)
        root = self._package.edit(self._sheets[name])
        if any(rows):
            view = add(add(root, "sheetViews"), "sheetView", workbookViewId=0)
            add(view, "pane", ySplit=1, topLeftCell="A2", activePane="bottomLeft", state="frozen")
            columns = add(root, "cols")
            for number, column in enumerate(zip_longest(*rows, fillvalue=Cell()), 1):
                add(columns, "col", min=number, max=number, width=width(column), customWidth=1)
        add(root, "sheetData")

    def change(self, name: str, changes: dict[Place, Cell], rows: list[list[Cell]]) -> str:
        part = self._sheets[name]
        grid = Grid(self._package.edit(part))
        done = [f"Set {len(changes)} cell(s) in {name}."] if changes else []
        last = max([grid.last_row, *(row for row, _ in changes)])
        if rows:
            check_size(last + len(rows), max(map(len, rows)))
            changes = dict(changes)
            for number, row in enumerate(rows, last + 1):
                changes |= {(number, column): cell for column, cell in enumerate(row, 1)}
            if grid.last_row > grid.first_row:  # A lone row is a header, whose look is not for data.
                grid.copy_look(grid.last_row, range(last + 1, last + len(rows) + 1))
            done.append(
                f"Added rows {last + 1} to {last + len(rows)} of {name}; ranges in formulas and charts are as before."
            )
        self._keep_tables(part, changes, last, len(rows))
        grid.release(changes)
        (styles_part,) = self._package.related(self._main, "styles").values()
        styles = Styles(self._package.edit(styles_part))
        mac = any(each.get("date1904") in ("1", "true") for each in self._root.iterfind("{*}workbookPr"))
        for place, cell in changes.items():
            style = styles.fitting(grid.style(place), cell, bold=not last and place[0] == 1)
            grid.put(place, cell, style, MAC_EPOCH if mac else WINDOWS_EPOCH)
        grid.tidy()
        if self._package.related(self._main, "pivotCacheDefinition"):
            done.append("Pivot tables show the old data until they are refreshed.")
        return " ".join(done)

    def _keep_tables(self, part: str, changes: dict[Place, Cell], last: int, added: int) -> None:
        """Extend the tables and filters that end on the last row.

        A change to a table's heading is refused, as headings are stored twice.
        """
        growing = self._package.edit(part).findall("{*}autoFilter")
        for table_part in self._package.related(part, "table").values():
            table = self._package.edit(table_part)
            area = CellRange(table.attrib["ref"])
            headings = [place for place in changes if place[0] == area.min_row and holds(area, place)]
            if headings and table.get("headerRowCount") != "0":
                raise ToolError(f"{address(headings[0])} heads a column of an Excel table. Rename it in Excel.")
            if table.get("totalsRowCount", "0") == "0":
                growing += [table, *table.iterfind("{*}autoFilter")]
        for each in growing:
            area = CellRange(each.get("ref", "A1"))
            if area.max_row == last:
                area.expand(down=added)
                each.set("ref", area.coord)

    def recalculated(self, changed: str) -> tuple[bytes, str]:
        """Return the file and a report, with the formulas that the change can reach recalculated.

        If that fails, their old results are removed.
        """
        package = self._package
        package.remove(self._main, "calcChain")  # Excel rebuilds this list of formula cells, and rejects a wrong one.
        child(self._root, "calcPr", after=_BEFORE_CALCULATION).set("fullCalcOnLoad", "1")
        if not (reached := self._reached(changed)):
            return package.pack(), ""
        calculated, report = formulas.calculate(package.pack())
        if not calculated:
            for part in reached:
                Grid(package.edit(part)).forget_results()
            return package.pack(), report
        fresh = Package(calculated)
        fresh.parts |= {part: package.parts[part] for part in self._sheets.values() if part not in reached}
        return fresh.pack(), report

    def _reached(self, changed: str) -> set[str]:
        """The parts with formulas that may depend on a sheet, however remotely."""
        texts = {
            name: ",".join(formula.text or "" for formula in self._package.read(part).iter("{*}f")).lower()
            for name, part in self._sheets.items()
        }
        names = [each.attrib["name"] for each in self._root.iterfind("{*}definedNames/*")]
        for part in self._sheets.values():
            tables = self._package.related(part, "table").values()
            names += [self._package.read(table).attrib["displayName"] for table in tables]
        indirect = re.compile("|".join([_INDIRECT, *(rf"\b{re.escape(name.lower())}\b" for name in names)]))
        reached = [changed, *(name for name, text in texts.items() if name != changed and indirect.search(text))]
        for source in reached:
            mention = re.compile(re.escape(source.lower().replace("'", "''")) + "'?!")
            reached.extend([name for name, text in texts.items() if name not in reached and mention.search(text)])
        return {self._sheets[name] for name in reached if texts[name]}
