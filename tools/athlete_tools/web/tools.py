"""The web tools."""

import asyncio
import contextlib
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from athlete.agent.registry import Context, Effect, tool
from athlete.errors import ToolError
from athlete.host.attachments import safe_name
from athlete.workspace.paths import Workspace, replacing
from athlete_tools import worker
from athlete_tools.web import content, search
from athlete_tools.web.addresses import Reach
from athlete_tools.web.fetch import Fetched, fetch
from athlete_tools.web.marks import as_data
from athlete_tools.web.probe import probe

SKILL = "web-research"
LARGEST_DOWNLOAD = 1 << 30
DOWNLOAD_SECONDS = 600


@tool(Effect.READ, skill=SKILL)
async def web_search(ctx: Context, query: str) -> str:
    """Search the web. Gives up to ten results, each with title, URL and snippet."""
    if not query.strip():
        raise ToolError("The query is empty. Give a few keywords.")
    server = ctx.session.agent.settings.searxng_url
    with _spool(ctx.workspace) as body:
        results = await (search.searxng(query, server, body) if server else search.public(query, body))
    return as_data(search.listing(results)) if results else "Nothing was found. Try fewer or other keywords."


@tool(Effect.READ, skill=SKILL)
async def read_url(ctx: Context, url: str) -> str:
    """Read a web page as Markdown with its links, or an online document, text or JSON. Runs no JavaScript."""
    with _spool(ctx.workspace) as body:
        fetched = await fetch(url, Reach.of(ctx.session), body)
        fetched.require_success()
        try:
            text = await worker.call("web.content:read", fetched)
        except worker.Crashed as error:
            raise ToolError(f"{fetched.url} could not be read ({error}). Try the browser.") from None
    return as_data(f"URL: {fetched.url}\n{text}")


@tool(Effect.WRITE, skill=SKILL)
async def download_url(ctx: Context, url: str, path: str | None = None) -> str:
    """Save a URL as a new file: at `path`, or else in downloads/ under its own name."""
    if path and (ctx.workspace.writable(path).exists() or path.endswith("/")):
        raise ToolError(f"{path} exists already, or is a folder. Give the path of a new file, or none.")
    with _spool(ctx.workspace) as body:
        fetched = await fetch(url, Reach.of(ctx.session), body, largest=LARGEST_DOWNLOAD, seconds=DOWNLOAD_SECONDS)
        fetched.require_success()
        saved = await asyncio.to_thread(_keep, ctx.workspace, fetched, path)
    kind = " It is a web page." if fetched.media_type in content.HTML else ""
    return f"Saved {ctx.workspace.name(saved)} ({saved.stat().st_size:,} bytes).{kind}"


@tool(Effect.READ, skill=SKILL)
async def http_probe(ctx: Context, url: str, expect_status: int | None = None, body_contains: str | None = None) -> str:
    """Check that a GET, after redirects, gives `expect_status` (default: any 2xx) and a body with `body_contains`."""
    return await probe(url, Reach.of(ctx.session), expect_status, body_contains)


@contextlib.contextmanager
def _spool(workspace: Workspace) -> Iterator[Path]:
    workspace.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=workspace.scratch) as folder:
        yield Path(folder, "download")


def _keep(workspace: Workspace, fetched: Fetched, path: str | None) -> Path:
    stem, suffix = os.path.splitext(path or f"downloads/{safe_name(fetched.name).lstrip('.')}")
    if not (path or suffix):
        suffix = content.suffix_of(fetched)
    names = (f"{stem}{suffix}" if number == 1 else f"{stem} ({number}){suffix}" for number in itertools.count(1))
    target = next(real for real in map(workspace.writable, names) if not real.exists())
    with replacing(target) as draft:
        shutil.move(fetched.body, draft)
    return target


TOOLS = (web_search, read_url, download_url, http_probe)
