"""Keeps one browser process, with a window for each session. Both start on demand and stop when idle."""

import asyncio
import contextlib
import importlib
import os
import weakref
from collections.abc import AsyncIterator, Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

from athlete.agent.registry import Context
from athlete.errors import ToolError
from athlete.net.addresses import Reach
from athlete_tools.browser import chromium

if TYPE_CHECKING:
    from playwright.async_api import Browser

    from athlete_tools.browser.window import Window

IDLE_SECONDS = 120
CALL_SECONDS = 150  # for a page that hangs where Playwright has no time limit

T = TypeVar("T")


class Pool:
    """The browser and its windows, for one event loop."""

    def __init__(self) -> None:
        self._browser: Browser | None = None
        self._running = contextlib.AsyncExitStack()
        self._windows: dict[object, Window] = {}
        self._timers: dict[object, asyncio.TimerHandle] = {}
        self._changing = asyncio.Lock()
        self._changes: set[asyncio.Task[Any]] = set()

    @contextlib.asynccontextmanager
    async def lend(self, ctx: Context, key: object, reach: Reach | None) -> AsyncIterator["Window"]:
        """Lend the window for `key` for one call, starting it if need be.

        Without a `reach` it has no network. Only a session's own window stays open afterwards.
        """
        keep = False
        self._cancel_timer(key)
        try:
            window = await self._change(self._window(ctx, key, reach))
            async with window.lock, window.explain_errors(), asyncio.timeout(CALL_SECONDS):
                self._cancel_timer(key)
                yield window
            keep = True
        except TimeoutError:
            raise ToolError("The page stopped responding, and was closed. Call browser_open again.") from None
        except ToolError:
            keep = True
            raise
        finally:
            if not (keep and key == ctx.workspace.session):  # so /stop also stops whatever the page is doing
                self._change(self._discard(key))
            self._cancel_timer(key)
            self._timers[key] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._expire, key)

    def has(self, key: object) -> bool:
        return key in self._windows

    async def close(self) -> None:
        await self._change(self._stop())
        for key in list(self._timers):
            self._cancel_timer(key)

    def _cancel_timer(self, key: object) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()

    def _expire(self, key: object) -> None:
        del self._timers[key]
        self._change(self._retire(key))

    def _change(self, work: Coroutine[None, None, T]) -> asyncio.Future[T]:
        """Run a start or a stop after those before it, safe from cancellation, so that no process is lost."""

        async def in_turn() -> T:
            async with self._changing:
                return await work

        task = asyncio.create_task(in_turn())
        self._changes.add(task)
        task.add_done_callback(self._changes.discard)
        return asyncio.shield(task)

    async def _window(self, ctx: Context, key: object, reach: Reach | None) -> "Window":
        if not (self._browser and self._browser.is_connected()):
            await self._stop()
            await self._start(ctx)
        assert self._browser
        from athlete_tools.browser.window import Window

        if key in self._windows and self._windows[key].crashed:
            await self._discard(key)
        if key not in self._windows:
            window = Window(ctx.workspace, reach)
            async with window.explain_errors():
                await window.open(self._browser)
            self._windows[key] = window
        self._windows[key].proxy.reach = reach
        return self._windows[key]

    async def _start(self, ctx: Context) -> None:
        path = await asyncio.to_thread(chromium.trusted, ctx.settings, ctx.workspace)
        await asyncio.to_thread(importlib.import_module, "athlete_tools.browser.window")
        self._browser = await self._running.enter_async_context(chromium.running(path, sandbox=os.geteuid() != 0))
        self._browser.on("disconnected", self._on_exit)

    def _on_exit(self, _: "Browser") -> None:
        for window in self._windows.values():
            window.crashed = True

    async def _discard(self, key: object) -> None:
        if window := self._windows.pop(key, None):
            await window.close()

    async def _retire(self, key: object) -> None:
        await self._discard(key)
        if not (self._windows or self._timers):
            await self._stop()

    async def _stop(self) -> None:
        self._browser = None
        await self._running.aclose()
        while self._windows:
            _, window = self._windows.popitem()
            await window.proxy.close()


_pools: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, Pool] = weakref.WeakKeyDictionary()


def _pool() -> Pool:
    return _pools.setdefault(asyncio.get_running_loop(), Pool())


def window(ctx: Context, *, create: bool = False) -> contextlib.AbstractAsyncContextManager["Window"]:
    """Lend the session's own window for one call. Without `create`, it must be open already."""
    if not (create or _pool().has(ctx.workspace.session)):
        raise ToolError("No page is open; an idle one closes after two minutes. Call browser_open.")
    return _pool().lend(ctx, ctx.workspace.session, ctx.reach)


def fresh_window(ctx: Context, reach: Reach | None = None) -> contextlib.AbstractAsyncContextManager["Window"]:
    """Lend a new window that is closed after use."""
    return _pool().lend(ctx, object(), reach)


async def close() -> None:
    """Stop this event loop's browser."""
    if pool := _pools.pop(asyncio.get_running_loop(), None):
        await pool.close()
