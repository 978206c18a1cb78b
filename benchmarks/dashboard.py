"""The dashboard's pages and `athlete sessions`, with 10,000 sessions, one of which has 100,000 events."""

import asyncio
import contextlib
import gc
import statistics

import aiohttp
import msgspec
from click.testing import CliRunner
from msgspec import structs

from athlete.fronts.cli.root import athlete
from athlete.fronts.web.server import open_dashboard
from athlete.identity.conversations import new_local_session
from athlete.settings import sources
from athlete.store.opening import open_store
from athlete.store.schema import sessions
from benchmarks import inputs
from benchmarks.bench import bench, header, row
from benchmarks.holds import Watch, longest

COUNT, EVENTS = 10_000, 100_000


async def measure(name, work):
    async with Watch() as watch:
        for _ in range(9):
            watch.begin()
            await work()
            watch.end()
    times = [span.seconds for span in watch.spans[1:]]
    row(name, times[0], statistics.median(times), *longest(watch.spans))


async def main():
    async with bench() as b, contextlib.AsyncExitStack() as stack:
        settings = sources.load(b.project, {})
        rows = [
            structs.replace(new_local_session(b.project), title=f"Task {n}", status="done", updated=n)
            for n in range(COUNT)
        ]
        with open_store(settings) as store:
            await store.run(lambda db, rows=rows: db.execute(sessions.insert(), list(map(structs.asdict, rows))))
            await store.append(rows[-1], 0, list(map(msgspec.json.encode, inputs.journal(EVENTS))))
        long = f"/sessions/{rows[-1].id}"
        del rows
        gc.collect()  # of what filled the store
        gc.freeze()  # as the command does with what it has loaded
        access = await stack.enter_async_context(open_dashboard(settings, b.project))
        token = {"Authorization": f"Bearer {access.token}"}
        client = await stack.enter_async_context(aiohttp.ClientSession(f"http://{access.hosts[0]}", headers=token))

        async def get(path):
            await (await client.get(path, raise_for_status=True)).read()

        async def listing():
            done = await asyncio.to_thread(CliRunner().invoke, athlete, ["-C", str(b.project), "sessions"])
            assert "Task 9999" in done.output

        header("What", "First", "Median of 9", "Longest hold", "Longest delay")
        for name, path in {
            "the list of sessions": "/sessions",
            "its last page": "/sessions?page=99",
            "the long session": long,
            "its oldest page": f"{long}?page=999",
            "jobs, schedules and mail": "/background",
        }.items():
            await measure(name, lambda path=path: get(path))
        await measure("`athlete sessions`, after start-up", listing)


if __name__ == "__main__":
    asyncio.run(main())
