"""The web tools."""

import asyncio
import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from athlete.agent.registry import Context, Effect, tool
from athlete.errors import ToolError
from athlete.workspace.paths import Workspace
from athlete_tools import worker
from athlete_tools.untrusted import as_data
from athlete_tools.web import content, downloads, search
from athlete_tools.web.fetch import fetch
from athlete_tools.web.probe import probe

SKILL = "web-research"
LARGEST_DOWNLOAD = 1 << 30
DOWNLOAD_SECONDS = 600


@tool(Effect.READ, skill=SKILL)
async def web_search(ctx: Context, query: str) -> str:
    """Search the web. Gives up to ten results, each with title, URL and snippet."""
    if not query.strip():
        raise ToolError("The query is empty. Give a few keywords.")
    server = ctx.settings.searxng_url
    with _temporary_body(ctx.workspace) as body:
        results = await (search.searxng(query, server, body) if server else search.public(query, body))
    return as_data(search.listing(results)) if results else "Nothing was found. Try fewer or other keywords."


@tool(Effect.READ, skill=SKILL)
async def read_url(ctx: Context, url: str) -> str:
    """Read a web page as Markdown with its links, or an online document, text or JSON. Runs no JavaScript."""
    with _temporary_body(ctx.workspace) as body:
        fetched = await fetch(url, ctx.reach, body)
        fetched.require_success()
        try:
            text = await worker.call("web.content:read", fetched)
        except worker.Crashed as error:
            raise ToolError(f"{fetched.url} could not be read ({error}). Try the browser.") from None
    return as_data(f"URL: {fetched.url}\n{text}")


@tool(Effect.WRITE, skill=SKILL, writes="path")
async def download_url(ctx: Context, url: str, path: str | None = None) -> str:
    """Save a URL as a new file: at `path`, or else in downloads/ under its own name."""
    downloads.require_new(ctx.workspace, path)
    with _temporary_body(ctx.workspace) as body:
        fetched = await fetch(url, ctx.reach, body, largest=LARGEST_DOWNLOAD, seconds=DOWNLOAD_SECONDS)
        fetched.require_success()
        name = await asyncio.to_thread(content.file_name, fetched)
        saved = await asyncio.to_thread(downloads.keep, ctx.workspace, body, path, name)
    return f"{saved} It is a web page." if fetched.media_type in content.HTML else saved


@tool(Effect.READ, skill=SKILL)
async def http_probe(ctx: Context, url: str, expect_status: int | None = None, body_contains: str | None = None) -> str:
    """Check that a GET, after redirects, gives `expect_status` (default: any 2xx) and a body with `body_contains`."""
    return await probe(url, ctx.reach, expect_status, body_contains)


@contextlib.contextmanager
def _temporary_body(workspace: Workspace) -> Iterator[Path]:
    """Yield a temporary path for a response's body."""
    workspace.scratch.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=workspace.scratch) as folder:
        yield Path(folder, "download")


TOOLS = (web_search, read_url, download_url, http_probe)
