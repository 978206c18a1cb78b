"""Loads CSV and TSV files, whatever their separator."""

import csv
import io
import re
import sys
from collections import Counter
from itertools import islice
from pathlib import Path

from athlete.errors import ToolError
from athlete.text import encoding_of
from athlete_tools.documents.xlsx.reading.sheet import Grid, Sheet, compact, counted

_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_DECIMAL_COMMA = re.compile(r"-?[\d.]+(,\d+)?")


def load(path: Path) -> Sheet:
    """Load a CSV or TSV file as one sheet."""
    data = path.read_bytes()
    encoding = encoding_of(data)
    if encoding is None:
        raise ToolError(f"{path.name} is not text, so it is not a CSV file. Find its real type with `file`.")
    text = data.decode(encoding)
    csv.field_size_limit(sys.maxsize)
    declared = _SEPARATOR_LINE.match(text)
    lines = list(io.StringIO(text[declared.end() :] if declared else text, newline=""))
    separator = declared[1] if declared else _separator(lines, usual="," if path.suffix.lower() == ".csv" else "\t")
    records, notes = _records(lines, separator)
    grid: Grid = {number: [field.strip() or None for field in record] for number, record in enumerate(records, 1)}
    rows, columns = compact(grid)
    return Sheet(path.stem, rows, columns, notes=notes + _overlong(grid))


def _separator(lines: list[str], usual: str) -> str:
    """Find the separator that cuts most lines into equally many fields. `csv.Sniffer` is misled by title rows."""
    sample = list(islice(filter(str.strip, lines), 200))
    if sample[1:] and "," not in sample[0] and all(_DECIMAL_COMMA.fullmatch(line.strip()) for line in sample[1:]):
        return ";"

    def agreement(separator: str) -> int:
        widths = Counter(len(record) for record in csv.reader(sample, delimiter=separator, skipinitialspace=True))
        return max((count for width, count in widths.items() if width > 1), default=0)

    # On a tie the comma loses, as it is the likeliest to stand inside a value.
    best = max("\t;,|", key=agreement)
    return best if agreement(best) * 4 > len(sample) else usual


def _records(lines: list[str], separator: str) -> tuple[list[list[str]], list[str]]:
    try:
        return list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)), []
    except csv.Error:
        # A quote that is never closed would swallow the rows after it.
        records = [next(csv.reader([line], delimiter=separator, skipinitialspace=True)) for line in lines]
        return records, ["The file has a misplaced quote mark, so each line was read as one row."]


def _overlong(grid: Grid) -> list[str]:
    """Return a warning if some rows have more fields than is usual in the file."""
    widths = Counter(len(cells) for cells in grid.values() if len(cells) > 1)
    if not widths:
        return []
    usual = max(widths.most_common(1)[0][0], next(iter(widths)))
    rows = [number for number, cells in grid.items() if any(cells[usual:])]
    if not rows:
        return []
    return [
        f"More fields than the usual {usual} in {counted(len(rows), 'row')} (first: row {rows[0]}): "
        "an unquoted separator may have shifted values, and totals with them."
    ]
