"""Charts, drawn under one another beside their data."""

from collections import Counter
from typing import Any

from athlete.errors import ToolError
from athlete_tools.documents.xlsx.writing.arguments import Chart
from athlete_tools.documents.xlsx.writing.cells import Cell, is_number

_COLOURS = ("#2F5C8F", "#E08A3C", "#4E9A7D", "#B8504B", "#7E6BAD", "#C9AE45", "#5FA8C9", "#8C8C8C")
_SIZE = {"width": 640, "height": 360}
_PLACE = {"object_position": 3, "y_offset": 8}  # On a row's very edge, its frame would also print on the page before.
_ROWS = 20  # That a chart covers, with a gap.
_PAGE = 988, 650  # Pixels within the margins of A4 on its side.
_ROW = 20  # Pixels, unless they are set.
_COLUMN = 64  # Pixels, unless they are set.


def draw(workbook: Any, book: dict[str, list[list[Cell]]], wanted: list[Chart], printed: dict[str, float]) -> None:
    """Add the charts to their sheets.

    `printed` has the pixels of each sheet's data that share a page with the charts.
    """
    drawn: Counter[str] = Counter()
    for chart in wanted:
        name = chart.sheet or next(iter(book))
        if name not in book:
            raise ToolError(f"A chart names the sheet {name!r}. The sheets are: {', '.join(book)}.")
        drawing = _drawing(workbook, chart, name, book[name])
        sheet = workbook.get_worksheet_by_name(name)
        sheet.insert_chart(1 + _ROWS * drawn[name], len(book[name]) + 1, drawing, _PLACE)
        sheet.set_landscape()
        drawn[name] += 1
    for name, count in drawn.items():
        shrunk = max(1, (printed[name] + _COLUMN + _SIZE["width"]) / _PAGE[0])
        rows = _ROWS * int((_PAGE[1] * shrunk / _ROW - 1) // _ROWS)  # Each page repeats the header.
        workbook.get_worksheet_by_name(name).set_h_pagebreaks(list(range(1 + rows, _ROWS * count, rows)))


def _drawing(workbook: Any, chart: Chart, sheet: str, columns: list[list[Cell]]) -> Any:
    if not chart.y or (chart.type == "pie" and len(chart.y) > 1):
        raise ToolError("A chart needs a column in `y`, and a pie exactly one.")
    x = _find(chart.x, sheet, columns)
    last = min(chart.last_row or len(columns[x]), len(columns[x])) - 1
    drawing = workbook.add_chart({"type": chart.type})
    for number, heading in enumerate(chart.y):
        y = _find(heading, sheet, columns)
        if last < 1 or not any(is_number(cell) or cell.formula for cell in columns[y][1 : last + 1]):
            raise ToolError(f"The column {heading!r} has no numbers to chart. Give numbers without quotes.")
        data = {"name": [sheet, 0, y], "categories": [sheet, 1, x, last, x], "values": [sheet, 1, y, last, y]}
        drawing.add_series(data | _look(chart, _COLOURS[number % len(_COLOURS)], last))
    drawing.set_size(_SIZE)
    drawing.set_title({"name": _text(chart.title or ", ".join(chart.y)), "name_font": {"size": 13}})
    drawing.set_legend({"position": "bottom", "none": len(chart.y) == 1 and chart.type != "pie"})
    if chart.type != "pie":
        values = {"major_gridlines": {"visible": True, "line": {"color": "#E0E0E0"}}, "line": {"none": True}}
        if chart.type == "bar":
            drawing.set_x_axis(values | {"label_position": "high"})
            drawing.set_y_axis({"reverse": True, "label_position": "low"})
        else:
            drawing.set_x_axis({"name": _text(chart.x), "name_font": {"bold": False}, "label_position": "low"})
            drawing.set_y_axis(values)
    return drawing


def _text(title: str) -> str:
    """Escape a title. XlsxWriter takes a title such as `Go!B2` for a reference."""
    return title.replace("!", "!\u200b")


def _look(chart: Chart, colour: str, points: int) -> dict[str, object]:
    fill = {"fill": {"color": colour}, "border": {"color": colour}}
    match chart.type:
        case "pie":
            slices = [{"fill": {"color": each}} for each in _COLOURS[:points]]
            return {"points": slices, "data_labels": {"percentage": True, "position": "outside_end"}}
        case "line":
            return {"line": {"color": colour, "width": 2.25}}
        case "scatter":
            return {"marker": {"type": "circle", "size": 7, **fill}}
        case _:
            return {"gap": 80, **fill}


def _find(heading: str, sheet: str, columns: list[list[Cell]]) -> int:
    headings = [str(column[0].value).removesuffix(" 00:00:00") for column in columns]
    if headings.count(heading) != 1:
        raise ToolError(f"A chart needs one column headed {heading!r}. The headings of {sheet!r} are: {headings}.")
    return headings.index(heading)
