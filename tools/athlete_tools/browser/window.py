"""One browser context, with its tabs, its proxy and its logs."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

from playwright.async_api import Browser, ConsoleMessage, Dialog, Download, Error, Locator, Page, Request
from playwright.async_api import TimeoutError as PlaywrightTimeout

from athlete.errors import ToolError
from athlete.net.addresses import Reach
from athlete.workspace.paths import Workspace
from athlete_tools.browser.files import Files
from athlete_tools.browser.log import LINE, Log
from athlete_tools.browser.proxy import Proxy
from athlete_tools.untrusted import as_data

ACT_SECONDS = 8
LOAD_SECONDS = 30
SETTLE_SECONDS = 5
QUIET_SECONDS = 0.2
MOST_TABS = 8


class Window:
    """A browser context that one session or one check uses. `notices` holds what the next snapshot should report."""

    def __init__(self, workspace: Workspace, reach: Reach | None) -> None:
        self.notices = Log()
        self.console = Log()
        self.files = Files(workspace)
        self.proxy = Proxy(reach, self.files, self.notices.add)
        self.lock = asyncio.Lock()
        self.answer: str | None = None
        """What a dialog is told. Without it, one that asks is dismissed."""
        self.wanted: asyncio.Future[Download] | None = None
        self.crashed = False
        self._loading: set[Request] = set()

    async def open(self, browser: Browser) -> None:
        proxy_url = await self.proxy.start()
        try:
            self.context = await browser.new_context(
                proxy={"server": proxy_url, "bypass": "<-loopback>"}, viewport={"width": 1280, "height": 800}
            )
        except Error:
            await self.proxy.close()
            raise
        self.context.set_default_timeout(ACT_SECONDS * 1000)
        self.context.on("page", self._on_page)
        self.context.on("dialog", self._on_dialog)
        self.context.on("console", self._on_console)
        self.context.on("weberror", lambda failure: self.console.add(f"uncaught: {self.describe(failure.error)}"))
        self.context.on("request", lambda request: self._loading.add(request))
        self.context.on("requestfinished", lambda request: self._loading.discard(request))
        self.context.on("requestfailed", lambda request: self._loading.discard(request))

    async def close(self) -> None:
        await self.proxy.close()
        with contextlib.suppress(Error):
            await self.context.close()

    @property
    def page(self) -> Page:
        """The newest tab."""
        if not self.context.pages:
            raise ToolError("No page is open. Call browser_open.")
        return self.context.pages[-1]

    async def visit(self, url: str) -> None:
        """Close all tabs, and open `url` in a new one."""
        for page in self.context.pages:  # an old tab may hang, or still be on its way to an error page
            await page.close()
        page = await self.context.new_page()
        self.console.take()
        self._loading.clear()
        response = await page.goto(url, wait_until="commit", timeout=LOAD_SECONDS * 1000)
        if response and not response.ok:
            self.notices.add(f"The server answered with status {response.status}.")
        with contextlib.suppress(PlaywrightTimeout):
            await page.wait_for_load_state("domcontentloaded", timeout=LOAD_SECONDS * 1000)

    async def element(self, ref: str) -> Locator:
        """Find the element that a snapshot named `ref`."""
        if not (ref.isalnum() and await (found := self.page.get_by_ref(ref)).count()):
            raise ToolError(f"There is no element {ref!r} on the page now. Take a ref from browser_snapshot.")
        return found

    async def settle(self) -> None:
        """Wait until the page's requests have ended, for a few seconds at most."""
        try:
            async with asyncio.timeout(SETTLE_SECONDS):
                calm = 0
                while calm < 4:
                    await asyncio.sleep(QUIET_SECONDS / 4)
                    calm = 0 if self._loading else calm + 1
        except TimeoutError:
            self._loading.clear()

    async def snapshot(self) -> str:
        """Describe the page for the model: its address, title, new events and accessibility tree."""
        page = self.page
        # A frame without a document, such as a lazy one, holds the snapshot up for all the time that it is given.
        seconds = ACT_SECONDS if all(frame.url for frame in page.frames) else 1
        try:
            tree = await page.aria_snapshot(mode="ai", timeout=seconds * 1000)
        except PlaywrightTimeout:
            tree = await page.aria_snapshot(mode="ai", timeout=LOAD_SECONDS * 1000)
        head = [f"Address: {self.files.name(page.url)}", f"Title: {await page.title()}"]
        return as_data("\n".join([*head, *self._take_notices(), tree]))

    @contextlib.asynccontextmanager
    async def explain_errors(self) -> AsyncIterator[None]:
        """Turn Playwright's errors into ToolError, adding what the proxy knows about their cause."""
        try:
            yield
        except Error as error:
            first, *log = error.message.splitlines()
            obstacles = [line.strip(" -") for line in log if "intercepts" in line or "element is not" in line]
            cause = as_data(" ".join([first[:LINE], *obstacles[-1:], *self._take_notices()]))
            if self.crashed:
                raise ToolError(f"The browser crashed. Call browser_open again. {cause}") from None
            raise ToolError(f"It failed. See browser_snapshot, or open the page again. {cause}") from None

    def describe(self, error: Error) -> str:
        """Put a script error, and where it was thrown, on one line."""
        frames = [line.split()[-1].strip("()") for line in (error.stack or "").splitlines() if "    at " in line]
        place = f" at {self.files.name(frames[0])}" if frames else ""
        return f"{error.name or 'Error'}: {error.message}{place}"

    def _take_notices(self) -> list[str]:
        return self.notices.take() + self.files.faults.take()

    def _on_page(self, page: Page) -> None:
        page.on("download", self._on_download)
        page.on("crash", lambda _: setattr(self, "crashed", True))
        page.on("domcontentloaded", self._limit_tabs)
        if len(self.context.pages) > 1:
            self.notices.add("A new tab opened. The newest tab is the one shown.")

    async def _limit_tabs(self, page: Page) -> None:
        if page in self.context.pages[MOST_TABS:]:
            self.notices.add(f"Tabs beyond {MOST_TABS} were closed.")
            with contextlib.suppress(Error):
                await page.close()

    def _on_console(self, message: ConsoleMessage) -> None:
        place = self.files.name(message.location["url"])
        self.console.add(f"{message.type}: {message.text}" + (f" ({place})" if place else ""))

    async def _on_dialog(self, dialog: Dialog) -> None:
        accepted = self.answer is not None or dialog.type in ("alert", "beforeunload")
        outcome = "accepted" if accepted else "dismissed; to accept it, click again with `answer`"
        self.notices.add(f"Dialog ({dialog.type}, {outcome}): {dialog.message}")
        with contextlib.suppress(Error):
            await (dialog.accept(self.answer) if accepted else dialog.dismiss())

    async def _on_download(self, download: Download) -> None:
        if self.wanted and not self.wanted.done():
            self.wanted.set_result(download)
            return
        self.notices.add(f"Not saved (use browser_download or download_url): {download.suggested_filename}")
        with contextlib.suppress(Error):
            await download.cancel()
