"""Runs background work, at most one piece for each key."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Container, Hashable
from typing import Generic, Protocol, TypeVar

from athlete.errors import AthleteError

log = logging.getLogger(__name__)


class Runnable(Protocol):
    """Work that `KeyedTasks` can run, and run again."""

    def run(self) -> Awaitable[None]: ...


C = TypeVar("C", bound=Runnable)


class KeyedTasks(Generic[C]):
    """Keeps at most one asyncio task for each key, and runs its work again if it is woken meanwhile."""

    def __init__(self) -> None:
        self.running: dict[Hashable, C] = {}
        self._tasks: dict[Hashable, asyncio.Task[None]] = {}
        self._woken: set[Hashable] = set()

    def wake(self, key: Hashable, make: Callable[[], C], then: Callable[[], None] | None = None) -> None:
        """Have a key's work run once more, also if it is just about to end. `then` is called when a new task ends."""
        self._woken.add(key)
        if key not in self.running:
            self.running[key] = make()
            self._tasks[key] = asyncio.create_task(self._run(key))
            self._tasks[key].add_done_callback(_report)
            if then:
                self._tasks[key].add_done_callback(lambda _: then())

    async def finished(self, key: Hashable, seconds: float | None = None) -> bool:
        """Wait for a key's work to end, and raise what it raised. False if it is still running."""
        if task := self._tasks.get(key):
            task.remove_done_callback(_report)
            done, _ = await asyncio.wait([task], timeout=seconds)
            if not done:
                task.add_done_callback(_report)
                return False
            task.result()
        return True

    async def cancel(self, keys: Container[Hashable] | None = None) -> None:
        """Cancel the work of these keys, or of all, and wait for it to end."""
        tasks = [task for key, task in self._tasks.items() if keys is None or key in keys]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _run(self, key: Hashable) -> None:
        try:
            while key in self._woken:
                self._woken.remove(key)
                await self.running[key].run()
        finally:
            del self.running[key], self._tasks[key]


def _report(task: asyncio.Task[None]) -> None:
    if not task.cancelled() and (error := task.exception()):
        log.error("%s", error, exc_info=None if isinstance(error, AthleteError) else error)
