"""The gate's check of a web page: it opens as it will for the user, with no script error and no missing file."""

import asyncio
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from athlete.agent.registry import Context
from athlete.errors import ToolError
from athlete.settings.language import say
from athlete_tools.browser import pool
from athlete_tools.browser.chromium import NoBrowser
from athlete_tools.browser.log import Log

if TYPE_CHECKING:
    from playwright.async_api import Request

    from athlete_tools.browser.window import Window

SECONDS = 30
SHOWN = 10
PASSIVE_RESOURCES = ("image", "font", "stylesheet", "media")  # their absence breaks no script
TEMPLATE = re.compile(rb"""\{%-? *(extends|block|if|for|include|load)\b|(src|href)=["'][^"'>]{0,200}(\{\{|<%|<\?)""")
BUNDLED = re.compile(rb"""(src|href)=["'](/[^/]|%)|type=["']module""")
# Links, and whatever loads lazily or is refused before it is asked for.
TARGETS = """() => [...document.querySelectorAll('a[href], area[href], link[rel~=stylesheet], [src]')]
    .map(each => each.href || each.src).filter(url => typeof url == 'string')"""


async def open_page(ctx: Context, real: Path) -> str:
    """Open a delivered HTML file without a network, and raise ToolError for script errors and missing files.

    Returns a note if the page could not be checked in full.
    """
    try:
        async with pool.fresh_window(ctx) as window:
            faults, left_out = await _inspect(window, real)
    except NoBrowser:
        return say("no_browser")
    if faults:
        if await asyncio.to_thread(_needs_server, ctx.workspace.root, real):
            return say("needs_server")
        more = [f"And {len(faults) - SHOWN} more."] if len(faults) > SHOWN else []
        raise ToolError(" ".join(faults[:SHOWN] + more))
    return say("needs_network") if left_out else ""


async def visit(ctx: Context, address: str, contains: Sequence[str]) -> str:
    """Load a page from the web or the workspace, and raise ToolError if it has errors or lacks any of `contains`."""
    real = None if re.match("https?://", address) else ctx.workspace.file(address)
    errors = Log()
    try:
        async with pool.fresh_window(ctx, ctx.reach) as window:
            page = await window.context.new_page()
            page.on("pageerror", lambda error: errors.add(f"Script error: {window.describe(error)}."))
            response = await page.goto(window.files.url(str(real)) if real else address)
            await window.settle()
            shown = " ".join((await page.inner_text("body")).split())
            faults = window.files.faults.lines()
    except NoBrowser:
        raise ToolError("There is no browser to run this check in. Tell the user.") from None
    if response and not response.ok:
        faults.append(f"It answered with HTTP {response.status}.")
    faults += [f"It does not show {text!r}." for text in contains if " ".join(text.split()) not in shown]
    faults += errors.lines()
    if faults:
        raise ToolError(" ".join(faults[:SHOWN]))
    return ""


def _needs_server(root: Path, real: Path) -> bool:
    """Tell whether the file only works when served: it is a template, or the entry of a package that is built."""
    source = real.read_bytes()
    packaged = any((folder / "package.json").exists() for folder in real.parents if folder.is_relative_to(root))
    return bool(TEMPLATE.search(source) or (packaged and BUNDLED.search(source)))


async def _inspect(window: "Window", real: Path) -> tuple[list[str], bool]:
    """Load the file, and return its faults and whether it tried to use the network."""
    errors = Log()
    files = window.files
    outside: set[str] = set()

    def note(asked: "Request") -> None:
        if asked.url.startswith("http") and not files.owns(asked.url):
            outside.add(asked.resource_type)

    page = await window.context.new_page()
    page.on("pageerror", lambda error: errors.add(f"Script error: {window.describe(error)}."))
    page.on("websocket", lambda _: outside.add("websocket"))
    page.on("request", note)
    try:
        async with asyncio.timeout(SECONDS):
            await page.goto(files.url(str(real)), timeout=0)
            await window.settle()
            targets = {url for frame in page.frames if files.owns(frame.url) for url in await frame.evaluate(TARGETS)}
    except TimeoutError:
        raise ToolError(f"The page was still busy after {SECONDS} s; a script may never end.") from None
    local = sorted(url for url in targets if files.owns(url) or url.startswith("file:"))

    def check_local() -> None:
        for url in local:
            files.check(url)

    await asyncio.to_thread(check_local)
    faults = files.faults.lines()
    if outside.issubset(PASSIVE_RESOURCES):  # otherwise a script may have failed only because there is no network
        faults += errors.lines()
    return faults, bool(outside)


OPENERS = dict.fromkeys((".html", ".htm"), open_page)
