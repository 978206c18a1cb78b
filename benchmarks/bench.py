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
from athlete.fronts.terminal import Terminal
from athlete.host.commands.slash import new_session
from athlete.settings import sources
from tests.standins.model import KEY, Model

ATHLETE = str(Path(sys.executable).with_name("athlete"))


@dataclass
class Bench:
    project: Path
    model: Model

    async def task(self, *moves, text="Go."):
        """Run a task in this process. Returns its session and its events."""
        self.model.script(*moves)
        terminal, happened = Terminal(prints_answers=False), []
        with contextlib.redirect_stderr(None), contextlib.redirect_stdout(None):
            async with app.open_host(sources.load(self.project, {}), self.project, [terminal]) as host:
                host.listeners.append(lambda _, event: happened.append(event))
                row = new_session(terminal.name, "", self.project)
                await host.enqueue(row, terminal, terminal.message(text))
                return await host.run_until_idle(row), happened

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
