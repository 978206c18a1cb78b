"""The kinds of check that the gate receives from this package."""

from collections.abc import Sequence
from pathlib import Path

from athlete.agent.registry import Context
from athlete.journal.events import Check
from athlete_tools import worker
from athlete_tools.browser import check as pages
from athlete_tools.checks.syntax import CODE, PARSERS
from athlete_tools.documents import formats
from athlete_tools.web.probe import probe


async def _open_document(ctx: Context, real: Path) -> str:
    """Raise ToolError unless the document opens as its type."""
    await worker.call("documents.formats:check", real)
    return ""


class Inspectors:
    """Implements the gate's `Inspectors` protocol with the worker, the browser and HTTP requests."""

    def __init__(self) -> None:
        self.openers = dict.fromkeys(formats.CHECKERS, _open_document) | pages.OPENERS
        self.code = CODE
        self.parsed = tuple(PARSERS)

    async def syntax(self, files: Sequence[Path]) -> list[str | None]:
        return list(await worker.call("checks.syntax:faults", list(files)))

    async def content(self, real: Path, check: Check) -> str:
        await worker.call("checks.content:check", real, check.format, check.contains, check.min_items, check.fields)
        return ""

    async def address(self, ctx: Context, check: Check) -> str:
        if check.page:
            return await pages.visit(ctx, check.page, check.contains)
        for text in check.contains or [None]:
            await probe(check.url, ctx.reach, check.status or None, text)
        return ""
