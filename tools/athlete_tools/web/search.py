"""Searches with the user's SearXNG server, or with the public engines."""

import asyncio
from pathlib import Path

import msgspec

from athlete.errors import ToolError
from athlete.net.addresses import Reach
from athlete.net.clients import proxy_for
from athlete_tools import worker
from athlete_tools.web.fetch import Fetched, fetch, parse

BING = "https://cn.bing.com/search"  # no engine that ddgs has enabled can be reached from China
PATIENCE = 10  # seconds that ddgs gets before Bing is asked
MOST_RESULTS = 10


class Result(msgspec.Struct):
    title: str | None = None
    url: str | None = None
    content: str | None = None


class Answer(msgspec.Struct):
    results: list[Result]
    unresponsive_engines: list[list[str]] = []


async def searxng(query: str, server: str, to: Path) -> list[Result]:
    """Search with a SearXNG server. `to` is a temporary file for its answer."""
    fetched = await _ask(server.rstrip("/").removesuffix("/search") + "/search", to, q=query, format="json")
    if fetched.status == 403:
        raise ToolError(
            "The SearXNG server has JSON turned off. The user can add json to search.formats in settings.yml."
        )
    fetched.require_success()
    try:
        answer = msgspec.json.decode(await asyncio.to_thread(to.read_bytes), type=Answer)
    except ValueError:
        raise ToolError("The answer is not SearXNG's JSON. The user should check ATHLETE_SEARXNG_URL.") from None
    if not answer.results and answer.unresponsive_engines:
        failed = ", ".join(map(": ".join, answer.unresponsive_engines))
        raise ToolError(f"SearXNG found nothing, and some of its engines failed ({failed}). Try again later.")
    return answer.results


async def public(query: str, to: Path) -> list[Result]:
    """Search with the public engines, or with Bing if they do not answer."""
    try:
        rows = await worker.call("web.engines:metasearch", query, proxy_for("https://duckduckgo.com"), seconds=PATIENCE)
    except ToolError:
        try:
            return await bing(query, BING, to)
        except ToolError as error:
            raise ToolError(f"No search engine answered. {error} The user can set ATHLETE_SEARXNG_URL.") from None
    return [Result(*row) for row in rows]


async def bing(query: str, server: str, to: Path) -> list[Result]:
    fetched = await _ask(server, to, q=query, format="rss")
    fetched.require_success()
    return [Result(*row) for row in await worker.call("web.engines:feed", to)]


def listing(results: list[Result]) -> str:
    """Format results as a numbered list."""
    entries = []
    for number, result in enumerate(results[:MOST_RESULTS], 1):
        lines = [" ".join(part.split()) for part in (result.title, result.url, result.content) if part]
        entries.append(f"{number}. " + "\n   ".join(lines))
    return "\n".join(entries)


async def _ask(server: str, to: Path, **query: str) -> Fetched:
    """Send a query to a search server.

    The model did not choose this server, so it may be private. Where it redirects to may not.
    """
    url = parse(server).update_query(query)
    return await fetch(str(url), Reach([f"{url.raw_host}:{url.port}"]), to, largest=5 << 20, seconds=30)
