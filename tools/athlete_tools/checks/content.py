"""Looks into a file for the text and the records that a check asks for. Runs in the worker."""

import json
from collections.abc import Sequence
from pathlib import Path

from athlete.errors import ToolError
from athlete.text import open_text
from athlete_tools.documents import formats
from athlete_tools.documents.xlsx import reading as sheets
from athlete_tools.documents.xlsx.reading.layout import split_titles
from athlete_tools.documents.xlsx.reading.sheet import text_of


def check(path: Path, kind: str, contains: Sequence[str], least: int, fields: Sequence[str]) -> None:
    """Raise ToolError unless the file is of `kind`, holds `contains`, and has `least` records with `fields`."""
    kind = f".{kind.lower().lstrip('.')}" if kind else path.suffix.lower()
    with formats.guarded(path):
        if kind in formats.CHECKERS and kind != path.suffix.lower():
            raise ToolError(f"{path.name} must be a {kind} file.")
        text = _bare(_text(path)) if contains else ""
        if missing := [each for each in contains if _bare(each) not in text]:
            raise ToolError(f"{path.name} does not contain {', '.join(map(repr, missing))}.")
        if not (least or fields or kind in (".json", ".jsonl")):
            return
        records = _records(path, kind, fields if least <= 1 else ())
    if fields:
        least = max(least, 1)
    if len(records) < least:
        raise ToolError(f"{path.name} holds {len(records)} records, and needs at least {least}.")
    for number, record in enumerate(records, 1):
        if lacking := [name for name in fields if not isinstance(record, dict) or record.get(name) in (None, "")]:
            raise ToolError(f"Record {number} of {path.name} has no value for {', '.join(lacking)}.")


def _bare(text: str) -> str:
    """Remove white space and Markdown marks, which reading a document adds."""
    return "".join(text.replace("*", "").replace("\\", "").split())


def _text(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in formats.SHEETS and suffix not in formats.PLAIN:  # its reading leaves rows out
        return "\n".join(text_of(cell) for sheet in sheets.load(path, None) for row in sheet.rows for cell in row.cells)
    if formats.is_document(path):
        return formats.read(path)
    with open_text(path) as file:
        return file.read()


def _records(path: Path, kind: str, fields: Sequence[str]) -> Sequence[object]:
    """Return the file's records: the rows of its largest table, its JSON lines, or its longest JSON list."""
    if kind in formats.SHEETS:
        tables = [split_titles(sheet.rows)[1] for sheet in sheets.load(path, None) if sheet.rows]
        if not tables:
            return []
        table = max(tables, key=lambda each: len(each.rows))
        names = [text_of(cell).strip() for cell in table.header.cells] if table.header else []
        return [dict(zip(names, map(text_of, row.cells), strict=False)) for row in table.rows]
    if kind == ".jsonl":
        return [json.loads(line) for line in _text(path).split("\n") if line.strip()]
    if kind != ".json":
        raise ToolError(f"Records can be counted in json, jsonl, csv and workbooks, but not in {kind}.")
    value = json.loads(_text(path))
    if isinstance(value, list):
        return value
    if not isinstance(value, dict) or (fields and value.keys() >= set(fields)):
        return [value]
    lists = [each for each in value.values() if isinstance(each, list)]
    return max(lists, key=len, default=[value])
