"""The browser tools. Each action answers with the page as it is afterwards."""

import asyncio
import re
from pathlib import Path
from typing import TYPE_CHECKING, Literal
from urllib.parse import unquote, urlsplit

from athlete.agent.registry import Context, Effect, tool
from athlete.errors import ToolError
from athlete.workspace.paths import Workspace, save
from athlete_tools.browser import pool
from athlete_tools.untrusted import as_data
from athlete_tools.web import downloads

if TYPE_CHECKING:
    from athlete_tools.browser.window import Window

DOWNLOAD_STARTS_SECONDS = 30
LARGEST_DOWNLOAD = 200 << 20
LARGEST_SHOWN = 1_000_000


@tool(Effect.OUTSIDE, skill="browser")
async def browser_open(ctx: Context, url: str) -> str:
    """Open an http(s) address or a workspace file. Returns a snapshot, whose refs (such as e5) name the elements."""
    real = None if re.match(r"https?://", url, re.IGNORECASE) else _local(ctx.workspace, url)
    async with pool.window(ctx, create=True) as window:
        await window.visit(window.files.url(str(real)) if real else url)
        return await _settled_snapshot(window)


@tool(Effect.READ, skill="browser")
async def browser_snapshot(ctx: Context) -> str:
    """Read the whole page as it is now, with fresh refs."""
    async with pool.window(ctx) as window:
        return await window.snapshot()


@tool(Effect.OUTSIDE, skill="browser")
async def browser_click(ctx: Context, ref: str, answer: str | None = None) -> str:
    """Click an element. A confirm or prompt dialog is dismissed, unless `answer` is given: "yes", or the text."""
    async with pool.window(ctx) as window:
        window.answer = answer
        try:
            await (await window.element(ref)).click()
            return await _settled_snapshot(window)
        finally:
            window.answer = None


@tool(Effect.OUTSIDE, skill="browser")
async def browser_type(ctx: Context, ref: str, text: str, submit: bool = False) -> str:
    """Replace the text of a field. `submit` presses Enter afterwards."""
    async with pool.window(ctx) as window:
        await (await window.element(ref)).fill(text)
        if submit:
            await window.page.keyboard.press("Enter")
        return await _settled_snapshot(window)


@tool(Effect.OUTSIDE, skill="browser")
async def browser_select(ctx: Context, ref: str, value: str) -> str:
    """Choose an option of a drop-down list, by its label or value."""
    async with pool.window(ctx) as window:
        await (await window.element(ref)).select_option(value)
        return await _settled_snapshot(window)


@tool(Effect.OUTSIDE, skill="browser")
async def browser_scroll(ctx: Context, direction: Literal["down", "up"] = "down", ref: str | None = None) -> str:
    """Scroll by one screen, or to the element `ref`: to load more, or before a screenshot."""
    async with pool.window(ctx) as window:
        if ref:
            await (await window.element(ref)).scroll_into_view_if_needed()
        else:
            await window.page.mouse.move(640, 400)
            await window.page.mouse.wheel(0, 720 if direction == "down" else -720)
        return await _settled_snapshot(window)


@tool(Effect.WRITE, skill="browser", writes="path")
async def browser_screenshot(ctx: Context, path: str, full_page: bool = False) -> str:
    """Save the visible part of the page, or all of it, as a .png or .jpg file."""
    if not path.lower().endswith((".png", ".jpg", ".jpeg")):
        raise ToolError(f"{path} must end in .png or .jpg.")
    real = ctx.workspace.writable(path)
    async with pool.window(ctx) as window:
        image = await window.page.screenshot(
            type="png" if path.lower().endswith(".png") else "jpeg", full_page=full_page, timeout=30_000
        )
        # Models refuse very tall images, and shrink the rest beyond reading.
        as_it_is = len(image) < LARGEST_SHOWN and not full_page
        ctx.show(image if as_it_is else await window.page.screenshot(type="jpeg", quality=60))
    await asyncio.to_thread(save, real, image)
    if full_page:
        return f"Saved {path}. Only the visible part can be shown to you; scroll to see more."
    return f"Saved {path}."


@tool(Effect.WRITE, skill="browser", writes="path")
async def browser_download(ctx: Context, ref: str, path: str | None = None) -> str:
    """Click a link or button and save what it gives as a new file: at `path`, or else in downloads/."""
    downloads.require_new(ctx.workspace, path)
    async with pool.window(ctx) as window:
        window.wanted = wanted = asyncio.get_running_loop().create_future()
        try:
            # With Alt, a link to a PDF or an image is saved rather than shown.
            await (await window.element(ref)).click(modifiers=["Alt"], no_wait_after=True)
            download = await asyncio.wait_for(wanted, DOWNLOAD_STARTS_SECONDS)
        except TimeoutError:
            raise ToolError(f"Clicking {ref} started no download. See browser_snapshot for what it did.") from None
        finally:
            window.wanted = None
        try:
            body = await download.path()
            if body.stat().st_size > LARGEST_DOWNLOAD:
                raise ToolError(f"The file is over {LARGEST_DOWNLOAD >> 20} MB, so it was not kept. Use download_url.")
            return await asyncio.to_thread(downloads.keep, ctx.workspace, body, path, download.suggested_filename)
        finally:
            await download.cancel()
            await download.delete()


@tool(Effect.READ, skill="browser")
async def browser_console(ctx: Context) -> str:
    """Read the console since browser_open: script errors, failed requests and logs."""
    async with pool.window(ctx) as window:
        lines = window.console.lines()
        return as_data("\n".join(lines)) if lines else "The console is empty."


async def _settled_snapshot(window: "Window") -> str:
    await window.settle()
    return await window.snapshot()


def _local(workspace: Workspace, url: str) -> Path:
    if url.lower().startswith("file://"):
        return workspace.file(unquote(urlsplit(url).path))
    if not workspace.readable(url).exists():
        raise ToolError(f"{url} is neither a workspace file nor an address that starts with http:// or https://.")
    return workspace.file(url)


TOOLS = (
    browser_open,
    browser_snapshot,
    browser_click,
    browser_type,
    browser_select,
    browser_scroll,
    browser_screenshot,
    browser_download,
    browser_console,
)
