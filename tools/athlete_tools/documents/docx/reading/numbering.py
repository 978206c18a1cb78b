"""Counts list items as Word does. A file holds only the rules, never the numbers that its reader sees."""

import re
from collections import defaultdict
from dataclasses import dataclass

from athlete_tools.documents.docx.reading.markup import W, child, is_on, value
from athlete_tools.documents.docx.reading.numerals import numeral
from athlete_tools.documents.docx.reading.styles import Styles
from athlete_tools.documents.ooxml import Element


@dataclass(frozen=True)
class Level:
    """How one level of a list is numbered."""

    start: int
    format: str
    template: str
    style_id: str
    arabic_only: bool
    restarts_after: int
    """This many of the outermost levels make it start again."""

    @classmethod
    def parse(cls, level: Element, depth: int, start: str) -> "Level":
        custom = child(level, "numFmt")
        return cls(
            start=int(start or value(level, "start") or 0),
            format=("" if custom is None else custom.get(f"{W}format")) or value(level, "numFmt"),
            template=value(level, "lvlText"),
            style_id=value(level, "pStyle"),
            arabic_only=is_on(level, "isLgl"),
            restarts_after=int(value(level, "lvlRestart") or depth),
        )


@dataclass(frozen=True)
class List:
    """One list's levels, and how far each has counted."""

    levels: dict[int, Level]
    counts: dict[int, int]
    """Shared by all lists of one definition, which is how one resumes another."""
    pending_restarts: set[int]


class Numbering:
    """Gives list paragraphs their labels. They must be passed in the document's order."""

    def __init__(self, root: Element, styles: Styles) -> None:
        self._styles = styles
        self._definitions = {each.get(f"{W}abstractNumId", ""): each for each in root.iterchildren(f"{W}abstractNum")}
        self._instances = {each.get(f"{W}numId", ""): each for each in root.iterchildren(f"{W}num")}
        self._counts: dict[str, dict[int, int]] = defaultdict(dict)
        self._lists: dict[str, List] = {}

    def advance(self, style_id: str, properties: Element | None) -> tuple[int, str]:
        """Count a paragraph, and return its depth and its label. The label is empty outside a list."""
        list_id = value(properties, "numPr", "numId") or self._styles.value(style_id, "pPr", "numPr", "numId")
        if list_id == "0" or list_id not in self._instances:
            return 0, ""
        if list_id not in self._lists:
            self._lists[list_id] = self._load(self._instances[list_id])
        items = self._lists[list_id]
        linked = (str(depth) for depth, level in items.levels.items() if style_id and level.style_id == style_id)
        depth = int(
            value(properties, "numPr", "ilvl")
            or next(linked, "")
            or self._styles.value(style_id, "pPr", "numPr", "ilvl")
            or 0
        )
        if depth not in items.levels:
            return 0, ""
        _count(items, depth)
        return depth, _label(items, depth)

    def _load(self, instance: Element) -> List:
        definition_id = value(instance, "abstractNumId")
        if list_style := value(self._definitions.get(definition_id), "numStyleLink"):
            owner = self._instances.get(self._styles.value(list_style, "pPr", "numPr", "numId"))
            definition_id = value(owner, "abstractNumId")
        sources = [source for source in (self._definitions.get(definition_id), instance) if source is not None]
        rules = {_depth(level): level for source in sources for level in source.iter(f"{W}lvl")}
        starts = {_depth(each): value(each, "startOverride") for each in instance.iterchildren(f"{W}lvlOverride")}
        return List(
            levels={
                depth: Level.parse(rules[depth], depth, starts.get(depth, "")) for depth in range(9) if depth in rules
            },
            counts=self._counts[definition_id],
            pending_restarts={depth for depth, start in starts.items() if start},
        )


def _depth(element: Element) -> int:
    return int(element.get(f"{W}ilvl", 0))


def _count(items: List, depth: int) -> None:
    if depth in items.pending_restarts:
        items.pending_restarts.remove(depth)
        items.counts.pop(depth, None)
    for other, level in items.levels.items():
        if other < depth:
            items.counts.setdefault(other, level.start)
        elif other == depth:
            items.counts[depth] = items.counts.get(depth, level.start - 1) + 1
        elif depth < level.restarts_after:
            items.counts.pop(other, None)


def _label(items: List, depth: int) -> str:
    own = items.levels[depth]

    def number(slot: re.Match[str]) -> str:
        other = int(slot[1]) - 1
        if other not in items.levels:
            return ""
        level = items.levels[other]
        arabic = own.arabic_only and level.format != "decimalZero"
        return numeral(items.counts.get(other, level.start), "decimal" if arabic else level.format)

    if own.format == "bullet":
        return "-" if own.template.strip() else ""  # A blank bullet continues the item before it.
    return re.sub(r"%([1-9])", number, own.template).strip()
