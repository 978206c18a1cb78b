"""Finds the heading that is a document's title."""

from collections.abc import Sequence
from dataclasses import replace

from athlete_tools.documents.markdown.blocks import Block, Heading


def promote(blocks: Sequence[Block]) -> tuple[Heading | None, tuple[Block, ...]]:
    """Return the title, if any, and the blocks with the title at level 0 and the other headings one level up.

    The title is a `#` heading that comes first and is the only one.
    """
    headings = [block for block in blocks if isinstance(block, Heading)]
    if not headings or headings[0].level > 1 or any(heading.level == 1 for heading in headings[1:]):
        return None, tuple(blocks)
    return headings[0], tuple(replace(b, level=b.level - 1) if isinstance(b, Heading) else b for b in blocks)
