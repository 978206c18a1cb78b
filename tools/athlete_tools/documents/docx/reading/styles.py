"""What a document's styles say about its paragraphs and runs."""

import re
from collections.abc import Iterator

from athlete_tools.documents.docx.reading.markup import W, value
from athlete_tools.documents.ooxml import Element


class Styles:
    """Looks properties up in a document's styles."""

    def __init__(self, root: Element) -> None:
        self._styles = {style.get(f"{W}styleId", ""): style for style in root.iterchildren(f"{W}style")}
        self._inherited: dict[tuple[str, ...], str] = {}

    def value(self, style_id: str, *path: str) -> str:
        """Return a property of a style, or of the nearest style that it is based on."""
        key = (style_id, *path)
        if key not in self._inherited:
            self._inherited[key] = next(filter(None, (value(style, *path) for style in self._lineage(style_id))), "")
        return self._inherited[key]

    def heading_level(self, style_id: str, properties: Element | None) -> int:
        """Return a paragraph's heading level from 1 to 6, or 0 for body text."""
        # Identifiers are translated ("berschrift1", or just "1"); the names of built-in styles are not.
        named = re.fullmatch(r"title|heading ([1-9])", self.value(style_id, "name").lower())
        outline = value(properties, "outlineLvl")
        if named and not outline:
            return min(int(named[1] or 1), 6)
        level = int(outline or self.value(style_id, "pPr", "outlineLvl") or 9)
        return min(level + 1, 6) if level < 9 else 0

    def _lineage(self, style_id: str) -> Iterator[Element]:
        seen = set()
        while style_id in self._styles and style_id not in seen:
            seen.add(style_id)
            yield self._styles[style_id]
            style_id = value(self._styles[style_id], "basedOn")
