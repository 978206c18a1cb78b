"""The real service under load. Argument: `crowd`, 1,000 chats at once, or `endurance`, 10,000 tasks in a row."""

import asyncio
import contextlib
import os
import resource
import sys
import time

import psutil

from benchmarks.bench import bench, counts, header, row
from tests.standins.model import call
from tests.standins.server import until
from tests.standins.telegram import Telegram

WATCHED = """
import asyncio, atexit, time
from athlete.fronts.cli import main
longest, run = [0, None], asyncio.Handle._run
def timed(handle):
    begun = time.thread_time()
    run(handle)
    if (took := time.thread_time() - begun) > longest[0] and time.process_time() > 1.5:
        longest[:] = took, repr(handle)
asyncio.Handle._run = timed
atexit.register(lambda: print(*longest))
main()
"""
"""The command, noting the longest hold of its event loop once it has started up."""


@contextlib.asynccontextmanager
async def service(chats):
    async with bench() as b, Telegram() as telegram:
        os.environ.update(telegram.environment(range(1, chats + 1)))
        streams = {"stdout": asyncio.subprocess.PIPE, "stderr": asyncio.subprocess.DEVNULL}
        started = await asyncio.create_subprocess_exec(sys.executable, "-c", WATCHED, "serve", cwd=b.project, **streams)
        try:
            await until(lambda: telegram.polls)
            yield b, telegram, psutil.Process(started.pid)
        finally:
            started.terminate()
        seconds, _, culprit = (await started.communicate())[0].decode().partition(" ")
        print(f"\nThe longest hold of the event loop: {float(seconds) * 1000:.0f} ms, by {culprit}")


async def crowd(chats=1000):
    """Each chat writes at the same moment, and the model takes a second for each call."""

    def slowly(move):
        return lambda _: asyncio.sleep(1, move)

    async with service(chats) as (b, telegram, process):
        for name, moves in {"a question": [], "a command": [call("run_shell", command="echo 1 > out")]}.items():
            b.model.script(*map(slowly, [*moves, f"Done with {name}."]))
            begun, spent = time.perf_counter(), sum(process.cpu_times()[:4])
            telegram.bubbles.clear()
            for chat in range(1, chats + 1):
                telegram.say(chat, "/new Go." if moves else "Go.")
            while len({each.user for each in telegram.shown(name)}) < chats and time.perf_counter() < begun + 300:
                await asyncio.sleep(0.05)
            figures = {
                f"chats with {name} answered": len(telegram.shown(name)),
                "until the last": time.perf_counter() - begun,
                "processor time, with the commands'": sum(process.cpu_times()[:4]) - spent,
                "memory, MB": process.memory_info().rss >> 20,
            }
            counts(figures)


async def endurance(tasks=10_000):
    """Questions, reads, writes and commands from 50 users in turn, each task in a new session."""
    kinds = [
        [],
        [call("list_files"), call("read_file", path="missing")],
        [call("write_file", path="notes.md", content="# Notes"), call("send_file", path="notes.md")],
        [call("run_shell", command="date +%N > out; sleep 600 &")],
    ]
    async with service(50) as (b, telegram, process):
        header("Tasks", "Memory, MB", "Descriptors", "Threads", "Child processes", "A task")
        begun = time.perf_counter()
        for number in range(1, tasks + 1):
            b.model.script(*kinds[number % len(kinds)], "That is all.")
            for kept in (telegram.bubbles, telegram.history, b.model.asked):
                kept.clear()
            telegram.say(number % 50 + 1, "/new Go.")
            await telegram.sees("That is all.")
            if number % (span := tasks // 10) == 0:
                each = (time.perf_counter() - begun) / span
                await asyncio.sleep(0.5)
                held = process.num_fds(), process.num_threads(), len(process.children(recursive=True))
                row(number, f"{process.memory_info().rss / 2**20:.1f}", *held, each)
                begun = time.perf_counter()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (10_240, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    asyncio.run({"crowd": crowd, "endurance": endurance}[sys.argv[1]](*map(int, sys.argv[2:])))
