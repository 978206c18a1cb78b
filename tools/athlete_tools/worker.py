"""Runs parsers in worker processes, with limits on time and memory."""

import asyncio
import contextlib
import gc
import os
import pickle
import pkgutil
import resource
import signal
import sys
import weakref
from typing import Any

import msgspec

from athlete.errors import ToolError

SECONDS = 120
MEMORY = 3 << 30
MOST_WORKERS = 6
IDLE_SECONDS = 20
HEADER = 8  # bytes that give a frame's length


class Crashed(ToolError):
    """The function raised something that it did not expect."""


class Pool:
    """The worker processes of one event loop. An idle worker is stopped, which frees the libraries that it loaded."""

    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(MOST_WORKERS)
        self._idle: dict[asyncio.subprocess.Process, asyncio.TimerHandle] = {}

    async def call(self, function: str, arguments: tuple[object, ...], seconds: int) -> Any:
        """Run `function` in an idle or a new worker, and return its result."""
        request = _frame(pickle.dumps((function, arguments, seconds)))
        async with self._slots:
            process = await self._take()
            assert process.stdin and process.stdout
            try:
                process.stdin.write(request)
                size = int.from_bytes(await process.stdout.readexactly(HEADER))
                # Not pickle on the way back: a parser that a file has taken over must not reach this process.
                outcome, value = msgspec.msgpack.decode(await process.stdout.readexactly(size))
            except asyncio.IncompleteReadError:
                if await process.wait() == -signal.SIGALRM:
                    raise ToolError(f"It took more than {seconds} s. Ask for a smaller part.") from None
                raise Crashed(f"the parser crashed, or needed over {MEMORY >> 30} GB of memory") from None
            except asyncio.CancelledError:
                await _kill_and_wait(process)
                raise
            self._idle[process] = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._retire, process)
        if outcome == "refused":
            raise ToolError(value)
        if outcome != "returned":
            raise Crashed(value)
        return value

    async def close(self) -> None:
        while self._idle:
            process, timer = self._idle.popitem()
            timer.cancel()
            await _kill_and_wait(process)

    async def _take(self) -> asyncio.subprocess.Process:
        """Return an idle worker, or start one."""
        while self._idle:
            process, timer = self._idle.popitem()
            timer.cancel()
            if process.returncode is None:
                return process
        passed = {name: value for name, value in os.environ.items() if name in ("PATH", "HOME", "LANG", "PYTHONPATH")}
        return await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", __name__),  # -P: never import from the workspace
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            env=passed,
            cwd="/",
            limit=1 << 20,
            start_new_session=True,
        )

    def _retire(self, process: asyncio.subprocess.Process) -> None:
        del self._idle[process]
        _kill(process)


_pools: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, Pool] = weakref.WeakKeyDictionary()


async def call(function: str, *arguments: object, seconds: int = SECONDS) -> Any:
    """Call `module:name` of this package in a worker process, and return its result.

    Only the worker imports the module. Raises ToolError if the function does or runs out of time, and Crashed for any
    other failure.
    """
    pool = _pools.setdefault(asyncio.get_running_loop(), Pool())
    return await pool.call(f"athlete_tools.{function}", arguments, seconds)


async def close() -> None:
    """Stop this event loop's idle workers."""
    if pool := _pools.pop(asyncio.get_running_loop(), None):
        await pool.close()


def _kill(process: asyncio.subprocess.Process) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)


async def _kill_and_wait(process: asyncio.subprocess.Process) -> None:
    _kill(process)
    await process.communicate()


def _frame(data: bytes) -> bytes:
    return len(data).to_bytes(HEADER) + data


def _work() -> None:
    """Answer calls from standard input until it closes. This is the worker's main loop."""
    with contextlib.suppress(ValueError):  # macOS does not enforce it
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY, MEMORY))
    requests = sys.stdin.buffer
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints must not land among the replies
    while header := requests.read(HEADER):
        function, arguments, seconds = pickle.loads(requests.read(int.from_bytes(header)))
        signal.alarm(seconds)  # ends the process even inside native code, and if the parent is gone
        gc.disable()  # a reader makes millions of objects and no cycles
        try:
            reply = "returned", pkgutil.resolve_name(function)(*arguments)
        except ToolError as error:
            reply = "refused", str(error)
        except MemoryError:
            reply = "refused", f"It needs over {MEMORY >> 30} GB of memory. Ask for a smaller part."
        except Exception as error:
            reply = "crashed", " ".join(f"{type(error).__name__}: {error}".split())[:200]
        signal.alarm(0)
        replies.write(_frame(msgspec.msgpack.encode(reply)))
        replies.flush()
        gc.collect()


if __name__ == "__main__":
    _work()
