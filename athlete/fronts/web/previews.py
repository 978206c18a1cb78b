"""Makes the previews of a file, and of a task's changes."""

import asyncio
import base64
import mimetypes
from pathlib import Path
from typing import Literal, NamedTuple

from athlete.errors import ToolError
from athlete.journal import timeline
from athlete.settings.language import say
from athlete.settings.secrets import redact
from athlete.text import open_text
from athlete.workspace import diffs, snapshots
from athlete.workspace.paths import Workspace
from athlete_tools import worker
from athlete_tools.documents import formats

LONGEST = 100_000  # characters
LARGEST_EMBEDDED = 5 << 20
IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml")


class Preview(NamedTuple):
    """Content for a page, and how to show it."""

    kind: Literal["image", "page", "markdown", "text", "diff", "note", "gone"]
    text: str = ""
    """Of an image or a page, only if it is embedded."""
    cut: bool = False


def media_type(name: str) -> str:
    """Return the type to serve a file as. Only images and pages are shown as they are. All else is a download."""
    kind, packing = mimetypes.guess_type(f"/{name}")
    return kind if kind and kind in (*IMAGES, "text/html") and not packing else "application/octet-stream"


async def of_file(workspace: Workspace, name: str, *, embedded: bool = False) -> Preview:
    """Return a file's preview. An `embedded` one holds an image or a page itself, for an export."""
    try:
        real, kind = workspace.readable(name), media_type(name)
        if not real.is_file():
            return Preview("gone", say("dashboard_file_gone"))
        if kind in IMAGES:
            return await asyncio.to_thread(_embed, real, kind) if embedded else Preview("image")
        if kind == "text/html":
            return _short("page", await asyncio.to_thread(_text, real)) if embedded else Preview("page")
        if formats.is_document(real):
            return _short("markdown", await worker.call("documents.formats:read", real, None))
        return _short("markdown" if real.suffix == ".md" else "text", await asyncio.to_thread(_text, real))
    except UnicodeError:
        return Preview("note", say("dashboard_no_preview"))
    except (ToolError, OSError) as error:
        return Preview("note", str(error))


async def of_work(workspace: Workspace, work: timeline.Work) -> Preview:
    """Return a task's changes as a diff."""

    def patch() -> str:
        copies, text = snapshots.of(workspace).copies, ""
        for edit in timeline.net(work.events).visible.values():
            if len(text) <= LONGEST:
                text += diffs.diff_of(edit, copies)
        return text

    return _short("diff", await asyncio.to_thread(patch))


def _short(kind: Literal["page", "markdown", "text", "diff"], text: str) -> Preview:
    return Preview(kind, redact(text)[:LONGEST], len(text) > LONGEST)


def _text(real: Path) -> str:
    with open_text(real) as file:
        return file.read(2 * LONGEST)  # more than is shown, so that no key is cut in two before it is hidden


def _embed(real: Path, kind: str) -> Preview:
    if real.stat().st_size > LARGEST_EMBEDDED:
        return Preview("note", say("dashboard_no_preview"))
    return Preview("image", f"data:{kind};base64,{base64.b64encode(real.read_bytes()).decode()}")
