"""Writes a sheet as Markdown, within a budget of characters."""

import sys
from collections.abc import Iterable, Sequence

from athlete_tools.documents.xlsx.reading.layout import Table, split_titles
from athlete_tools.documents.xlsx.reading.ranges import Range, column_letters, column_spans
from athlete_tools.documents.xlsx.reading.sheet import Row, Sheet, clipped, counted, text_of
from athlete_tools.documents.xlsx.reading.totals import totals

LAST_ROWS = 5
LONGEST_CELL = 200
# Room for the sentences that say what was cut and how to read on.
ADVICE = 300


class View:
    """The part of a sheet that was asked for."""

    def __init__(self, sheet: Sheet, wanted: Range | None) -> None:
        within = wanted or Range()
        titles, table = split_titles(sheet.rows) if sheet.rows else ((), Table(None, ()))
        self.sheet = sheet
        self.header = table.header
        self.ranged = wanted is not None
        self.titles = [row for row in titles if row.number in within.rows]
        self.rows = [row for row in table.rows if row.number in within.rows]
        self.indexes = [index for index, column in enumerate(sheet.columns) if column in within.columns]
        self.totals = ["- " + _one_line(line) for line in totals(table, sheet.columns, within)]
        self.size = len(self.rows) * len(self.indexes)

    def render(self, budget: int) -> str:
        """Return the view as Markdown of about `budget` characters at most, leaving rows and columns out to fit."""
        heading = f"## Sheet: {_one_line(self.sheet.name)}\n"
        shape = self._shape()
        if not self.indexes:
            return heading + shape + (" The range holds no cells." if self.sheet.rows else "")
        room = budget - len(heading + shape)
        fitting = self._whole(room) or self._abridged(room - ADVICE)
        advice, body = fitting or (["Ask for this sheet by name."], [])
        text = heading + "\n".join([" ".join([shape, *advice]), *body])
        return text if body or len(text) <= budget else heading + self._extent()

    def _extent(self) -> str:
        rows = self.sheet.rows
        columns = self.sheet.columns
        visibility = "hidden" if self.sheet.hidden else "visible"
        if not rows:
            return f"Empty, {visibility}."
        corners = f"{column_letters(columns[0])}{rows[0].number}:{column_letters(columns[-1])}{rows[-1].number}"
        return f"{counted(len(rows), 'row')}, {counted(len(columns), 'column')}, {corners}, {visibility}."

    def _shape(self) -> str:
        sentences = [self._extent()]
        if self.sheet.rows:
            sentences.append(f"Header in row {self.header.number}." if self.header else "No header row.")
        return " ".join([*sentences, *self.sheet.notes])

    def _whole(self, room: int) -> tuple[list[str], list[str]] | None:
        """Return the notes and the lines of the whole table, or None if they do not fit."""
        advice = self._scope(self.indexes)
        top = self._top(self.indexes, sys.maxsize)
        bottom = _totals_block(self.totals)
        room -= _length([*advice, *top, *bottom])
        lines = _fitting((_line(row, self.indexes, sys.maxsize) for row in self.rows), room)
        return (advice, top + lines + bottom) if room >= 0 and len(lines) == len(self.rows) else None

    def _abridged(self, room: int) -> tuple[list[str], list[str]] | None:
        """Return the notes and the lines of a shortened table: its first and last rows, in the columns that fit."""
        longest = max(LONGEST_CELL, room // 4) if self.ranged else LONGEST_CELL
        bullets = _fitting(self.totals, room // 2)
        room -= _length(_totals_block(bullets))
        indexes = self.indexes
        while True:
            top = self._top(indexes, longest)
            gap = "| … " * (len(indexes) + 1) + "|"
            left = room - _length([*self._scope(indexes), *top, gap])
            last = _fitting((_line(row, indexes, longest) for row in reversed(self.rows[-LAST_ROWS:])), left // 3)
            rest = self.rows[: len(self.rows) - len(last)]
            first = _fitting((_line(row, indexes, longest) for row in rest), left - _length(last))
            if left > 0 and (first or last or not self.rows):
                break
            if len(indexes) == 1:
                return None
            indexes = indexes[: len(indexes) // 2]
        advice = self._scope(indexes)
        shown = [*rest[: len(first)], *self.rows[len(rest) :]]
        if any(len(text_of(row.cells[index])) > longest for row in shown for index in indexes):
            advice.append("Long cells are cut at …; ask for a cell to read it whole.")
        if missing := rest[len(first) :]:
            start, end = missing[0].number, missing[-1].number
            advice.append(
                f"Rows {start}:{end} are not shown, but are in the totals; "
                f'read on with range="{start}:{min(end, start + 199)}".'
            )
            first.append(gap)
        if indexes != self.indexes or len(bullets) < len(self.totals):
            advice.append('Not every column or total fits; ask for columns, as in range="B:D".')
        return advice, top + first + last[::-1] + _totals_block(bullets)

    def _scope(self, indexes: Sequence[int]) -> list[str]:
        sentences = [f"The table shows columns {column_spans(self.sheet.columns[index] for index in indexes)}."]
        if self.ranged:
            sentences.append("Totals cover only the range asked for." if self.rows else "The range holds no data rows.")
        return sentences

    def _top(self, indexes: Sequence[int], longest: int) -> list[str]:
        """The title rows and the head of the table."""
        titles = [
            f"Row {row.number}: " + _escaped(" · ".join(filter(None, map(text_of, row.cells))), longest)
            for row in self.titles
        ]
        names = [
            _escaped(text_of(self.header.cells[index]) if self.header else "", longest)
            or f"({column_letters(self.sheet.columns[index])})"
            for index in indexes
        ]
        return [*titles, "", f"| # | {' | '.join(names)} |", "|---" * (len(names) + 1) + "|"]


def _line(row: Row, indexes: Sequence[int], longest: int) -> str:
    return f"| {row.number} | {' | '.join(_escaped(text_of(row.cells[index]), longest) for index in indexes)} |"


def _totals_block(bullets: list[str]) -> list[str]:
    return ["", "Totals:", *bullets] if bullets else []


def _escaped(text: str, longest: int) -> str:
    return "<br>".join(clipped(text, longest).replace("|", r"\|").splitlines())


def _one_line(text: str) -> str:
    return " ".join(text.splitlines())


def _fitting(lines: Iterable[str], room: int) -> list[str]:
    taken = []
    for line in lines:
        room -= len(line) + 1
        if room < 0:
            break
        taken.append(line)
    return taken


def _length(lines: list[str]) -> int:
    return sum(map(len, lines)) + len(lines)
