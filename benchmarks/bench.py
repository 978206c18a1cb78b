"""What the benchmarks share: a fresh home, the loopback model, and ways to run a task."""

import asyncio
import contextlib
import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from athlete import app
from athlete.host.client import Client
from athlete.host.subscriptions import Recorded
from athlete.settings import sources
from tests.standins.model import KEY, Model

ATHLETE = str(Path(sys.executable).with_name("athlete"))


@contextlib.asynccontextmanager
async def client_in(project, on_event):
    """A client on a host of its own, which passes each session and event to a function."""
    async with app.open_host(sources.load(project, {}), project) as host:
        client = Client(host, "python")
        async with client.subscribe(lambda update: isinstance(update, Recorded) and on_event(*update)):
            yield client


@dataclass
class Bench:
    project: Path
    model: Model

    async def task(self, *moves, text="Go."):
        """Run a task in this process. Returns its session and its events."""
        self.model.script(*moves)
        happened = []
        async with client_in(self.project, lambda _, event: happened.append(event)) as client:
            await client.submit(row := client.new_session(), text)
            return await client.wait(row), happened

    async def start(self, *arguments, log=asyncio.subprocess.DEVNULL):
        quiet = {"stdin": asyncio.subprocess.DEVNULL, "stdout": asyncio.subprocess.DEVNULL, "stderr": log}
        return await asyncio.create_subprocess_exec(ATHLETE, *arguments, cwd=self.project, **quiet)

    async def command(self, *arguments):
        """Seconds for the real command, which must succeed."""
        begun = time.perf_counter()
        assert await (await self.start(*arguments)).wait() == 0, arguments
        return time.perf_counter() - begun


@contextlib.asynccontextmanager
async def bench():
    async with Model() as model:
        with tempfile.TemporaryDirectory() as home:
            for name in [name for name in os.environ if name.startswith(("ATHLETE_", "XDG_"))]:
                del os.environ[name]
            os.environ.update(HOME=home, ATHLETE_API_KEY=KEY, ATHLETE_BASE_URL=f"{model.url}/v1", ATHLETE_MODEL="m")
            os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each start would compile the source again
            (project := Path(home, "project").resolve()).mkdir()
            yield Bench(project, model)


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def counts(figures):
    header("What", "Count")
    for figure in figures.items():
        row(*figure)


def row(*cells):
    print(
        "| " + " | ".join(f"{cell * 1000:,.0f} ms" if isinstance(cell, float) else str(cell) for cell in cells) + " |"
    )
    sys.stdout.flush()
