"""Watches how long the event loop is held, with the stand-ins out of its way."""

import asyncio
import contextlib
import gc
import os
import time
from dataclasses import dataclass, replace

from anyio.from_thread import start_blocking_portal

from benchmarks.bench import bench
from tests.standins.model import Model

LIMIT = 0.05
TICK = 0.002


@dataclass
class Span:
    seconds: float = 0.0
    hold: float = 0.0
    """In processor time of the loop's thread, which the load of other programs does not add to."""
    delay: float = 0.0
    """By the clock, so with waits for the disk and for other threads, and with that load."""


class Watch:
    """Charges each hold to the latest span."""

    def __init__(self):
        self.spans = [Span()]

    def begin(self):
        self.spans.append(Span())
        self._begun = time.perf_counter()

    def end(self):
        self.spans[-1].seconds = time.perf_counter() - self._begun

    async def __aenter__(self):
        self._ticking = asyncio.create_task(self._tick())
        return self

    async def __aexit__(self, *_):
        await asyncio.sleep(2 * TICK)
        self._ticking.cancel()

    async def _tick(self):
        while True:
            span, used, begun = self.spans[-1], time.thread_time(), time.perf_counter()
            await asyncio.sleep(TICK)
            span.hold = max(span.hold, time.thread_time() - used)
            span.delay = max(span.delay, time.perf_counter() - begun - TICK)


def longest(spans):
    """The cells for the longest hold, which is bold if over the limit, and the longest delay."""
    hold = max(span.hold for span in spans)
    return f"**{hold * 1000:,.0f} ms**" if hold > LIMIT else hold, max(span.delay for span in spans)


@contextlib.contextmanager
def aside(server):
    """Runs a stand-in on a loop of its own."""
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(server):
        yield server


@contextlib.asynccontextmanager
async def watched_bench():
    gc.freeze()  # as the command does with what it has loaded
    async with bench() as b:
        with aside(Model()) as model:
            os.environ.update(ATHLETE_BASE_URL=f"{model.url}/v1", ATHLETE_TASK_TOKENS="0", ATHLETE_DAILY_TOKENS="0")
            yield replace(b, model=model)
