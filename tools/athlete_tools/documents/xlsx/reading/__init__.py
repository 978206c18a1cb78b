"""Reads a workbook or a delimited text file as Markdown, with totals that a model need not add up itself."""

from pathlib import Path

from athlete.errors import ToolError
from athlete_tools.documents.xlsx.reading import delimited, workbook
from athlete_tools.documents.xlsx.reading.markdown import View
from athlete_tools.documents.xlsx.reading.ranges import Range
from athlete_tools.documents.xlsx.reading.sheet import Sheet

OVERVIEW_CHARACTERS = 20_000
RANGE_CHARACTERS = 200_000


def read(path: Path, sheet: str | None = None, cells: str | None = None) -> str:
    """Return every sheet, or the named one, as Markdown. `cells` is a range such as A100:F200, 100:200 or B:D."""
    wanted = Range.parse(cells) if cells else None
    views = [View(each, wanted) for each in load(path, sheet)]
    budget = RANGE_CHARACTERS if wanted else OVERVIEW_CHARACTERS
    texts: dict[View, str] = {}
    # Small sheets go first, so that the large ones get what they leave.
    for view in sorted(views, key=lambda view: view.size):
        texts[view] = view.render(budget // (len(views) - len(texts)))
        budget -= len(texts[view]) + 2
    return "\n\n".join(texts[view] for view in views)


def load(path: Path, sheet: str | None) -> list[Sheet]:
    """Load every sheet, or the named one. The content decides the format, as exporters call almost anything `.xls`."""
    with path.open("rb") as file:
        start = file.read(1024)
    suffix = path.suffix.lower()
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return workbook.load(path, sheet)
    if suffix in (".csv", ".tsv", ".txt"):
        return [delimited.load(path)]
    if not start:
        raise ToolError(f"{path.name} is empty (0 bytes). Ask for it to be exported again.")
    if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
        raise ToolError(f"{path.name} is HTML or XML, not a workbook. Copy it to a .html or .xml name and read that.")
    if suffix == ".xls" and b"\t" in start:
        return [delimited.load(path)]
    return workbook.load(path, sheet)
