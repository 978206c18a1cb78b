"""The demo's web: a made-up news site on loopback, with a search that answers as SearXNG does."""

import contextlib
from collections.abc import AsyncIterator

from aiohttp import web

ARTICLES = {
    "launch": ("Electric ferry enters service", "The new ferry cuts the harbour crossing to 12 minutes."),
    "fares": ("Ferry fares stay put", "A single ferry ticket will cost 3 crowns until next winter."),
    "bridge": ("Old bridge to close for repairs", "Work on the bridge will take 9 weeks."),
}
PAGE = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{0}</title>
<nav><a href="/news/launch">Harbour Post</a></nav><article><h1>{0}</h1><p>{1}</p></article></html>"""


@contextlib.asynccontextmanager
async def serving() -> AsyncIterator[str]:
    """Serve the site for as long as the block lasts, and yield its address."""
    app = web.Application()
    app.add_routes([web.get("/search", _search), web.get(f"/news/{{name:{'|'.join(ARTICLES)}}}", _article)])
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    finally:
        await runner.cleanup()


async def _search(request: web.Request) -> web.Response:
    words = set(request.query.get("q", "").lower().split())
    found = [
        {"title": title, "url": f"{request.url.origin()}/news/{name}", "content": text}
        for name, (title, text) in ARTICLES.items()
        if words & set(title.lower().split())
    ]
    return web.json_response({"results": found})


async def _article(request: web.Request) -> web.Response:
    return web.Response(text=PAGE.format(*ARTICLES[request.match_info["name"]]), content_type="text/html")
