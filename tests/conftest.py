"""Fixtures. Tests go through the real host, store and tools; only outside services are stand-ins."""

import asyncio
import contextlib
import dataclasses
import json
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import hypothesis
import psutil
import pytest

from athlete import app
from athlete.fronts.terminal import Terminal
from athlete.host.client import Client
from athlete.models import wire
from athlete.settings import sources
from athlete.store.store import LOCAL
from athlete.workspace import limits, sandbox
from athlete.workspace.paths import Workspace
from athlete_channels.weixin.account import Account
from tests.standins.forum import Forum
from tests.standins.model import KEY, Model
from tests.standins.postgres import Postgres, unavailable
from tests.standins.room import Room
from tests.standins.server import until
from tests.standins.telegram import Telegram
from tests.standins.weixin import BOT, Weixin, who

hypothesis.settings.register_profile("quick", derandomize=True, deadline=None, max_examples=100, database=None)
hypothesis.settings.load_profile("quick")

ATHLETE = str(Path(sys.executable).with_name("athlete"))


TIERS = {"process", "postgres", "browser", "slow"}
"""The markers that keep a test out of the quick tier. pyproject.toml says what each means."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        parameters = item.callspec.params if hasattr(item, "callspec") else {}
        if "start" in item.fixturenames:
            item.add_marker("process")
        if "postgres" in item.fixturenames or any(
            "postgres" in parameters.get(each, "") for each in ("database", "chat")
        ):
            item.add_marker("postgres")
        if TIERS.isdisjoint(marker.name for marker in item.iter_markers()):
            item.add_marker("quick")


def pytest_runtest_setup(item):
    if marker := item.get_closest_marker("sandbox"):
        nowhere = Path("/nonexistent")
        backend, reasons = sandbox.choose(Workspace(nowhere / "project", nowhere / "state", "tests", (), *marker.args))
        if not backend:
            pytest.skip("; ".join(reasons))


@pytest.fixture
def home(tmp_path, monkeypatch):
    """An empty home folder, and an environment without the developer's own settings."""
    for name in list(os.environ):
        if name.startswith(("ATHLETE_", "XDG_", "LC_", "MINERU_")) or name.upper().endswith(("_PROXY", "_API_KEY")):
            monkeypatch.delenv(name)
    (folder := tmp_path.resolve() / "home").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("LANG", "C.UTF-8")
    monkeypatch.setenv("PYTHON_KEYRING_BACKEND", "keyring.backends.fail.Keyring")  # never the developer's own
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:/usr/local/bin:/usr/bin:/bin")
    limits.machine.cache_clear()
    return folder


@pytest.fixture
def project(home):
    (folder := home / "project").mkdir()
    return folder


@pytest.fixture
async def model(home, monkeypatch):
    async with Model() as server:
        for name, value in {"API_KEY": KEY, "BASE_URL": f"{server.url}/v1", "MODEL": "test-model"}.items():
            monkeypatch.setenv(f"ATHLETE_{name}", value)
        yield server


@pytest.fixture(params=["chat", "messages", "responses"])
def any_wire(request, model, monkeypatch):
    monkeypatch.setenv("ATHLETE_WIRE", request.param)
    return request.param


@pytest.fixture
async def telegram(home, monkeypatch):
    async with Telegram() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
async def weixin(project, monkeypatch):
    async with Weixin() as server:
        for name, value in server.environment().items():
            monkeypatch.setenv(name, value)
        Account(server.token, BOT, who(1), server.url).save(sources.load(project, {}))
        yield server


@pytest.fixture
async def forum(home, tmp_path, monkeypatch):
    async with Forum() as server:
        for name, value in server.environment(tmp_path / "site").items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(scope="session")
def postgres_server():
    if reason := unavailable():
        pytest.skip(reason)
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres(postgres_server, home, monkeypatch):
    """The server, with a new database of it as the store."""
    with postgres_server.database() as url:
        monkeypatch.setenv("ATHLETE_DATABASE_URL", url)
        yield postgres_server


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, home):
    if request.param == "postgres":
        request.getfixturevalue("postgres")
    return request.param


@pytest.fixture
def no_pauses(monkeypatch):
    monkeypatch.setattr("athlete.models.wire.RETRY", dataclasses.replace(wire.RETRY, pauses=(0,)))


@pytest.fixture
def run(model, project):
    """Do a task in this process, with the model making these moves. Returns the session once it rests."""

    async def run(*moves, text="Do the job.", files=(), checks=(), session=None):
        if moves:
            model.script(*moves)
        async with app.open_host(sources.load(project, {}), project) as host:
            client = Client(host, "terminal")
            row = session.row if session else client.new_session()
            async with client.subscribe(Terminal().update):
                await client.submit(row, text, files, checks)
                return await client.wait(row)

    return run


@pytest.fixture
def use(run, model):
    """Make these calls one after another. Returns what the model is told: of one call its result, of more a list."""

    async def use(*calls):
        await run(*calls, "Finished.")
        results = model.asked[-1].results
        return results[0] if len(results) == 1 else results

    return use


@contextlib.asynccontextmanager
async def working(host):
    """On Postgres, a host in the test's process is its own worker."""
    if not host.store.backend.clustered:
        yield
        return
    from athlete.cluster.processes import SessionWorker

    task = asyncio.create_task(
        SessionWorker(host, [name for name in host.channels if name != LOCAL]).run(asyncio.Event())
    )
    try:
        yield
    finally:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task


@dataclass
class Exit:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def status_of(process, field):
    with contextlib.suppress(psutil.NoSuchProcess):
        return getattr(process, field)()


def gone(process):
    return status_of(process, "status") in (None, "zombie")


class Process:
    """A real `athlete` process."""

    def __init__(self, process, logs):
        self.process, self.logs = process, logs

    @property
    def log(self):
        return self.logs[1].read_text()

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def running(self, name):
        return [child for child in self.children() if not gone(child) and status_of(child, "name") == name]

    async def exit(self):
        status = await self.process.wait()
        assert "Traceback" not in self.log
        return Exit(status, self.logs[0].read_text(), self.log)

    async def end(self, number=signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            self.process.send_signal(number)
        return await self.exit()


@pytest.fixture
async def start(project, tmp_path):
    started = []

    async def start(*arguments, stdin=subprocess.DEVNULL, **variables):
        logs = [tmp_path / f"{len(started)}.{stream}" for stream in ("out", "err")]
        with logs[0].open("w") as out, logs[1].open("w") as err:
            process = await asyncio.create_subprocess_exec(
                ATHLETE,
                *arguments,
                cwd=project,
                env=os.environ | variables,
                stdin=stdin,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
        started.append(Process(process, logs))
        return started[-1]

    yield start
    for process in started:
        await process.end()


@pytest.fixture
def athlete(start):
    """Run the real command to its end."""

    async def athlete(*arguments, **variables):
        return await (await start(*arguments, **variables)).exit()

    return athlete


@pytest.fixture
def chat(telegram):
    return telegram


class Pair(Process):
    """A cluster's service and one worker, which live and end as one."""

    def __init__(self, service, worker, postgres):
        super().__init__(service.process, service.logs)
        self.service, self.worker, self.postgres = service, worker, postgres

    @property
    def log(self):
        return self.service.log + self.worker.log

    def children(self):
        return self.worker.children()

    async def end(self, number=signal.SIGKILL):
        if number == signal.SIGTERM:  # only the second one cuts a command short
            self.worker.process.terminate()
            await until(lambda: "finishing" in self.worker.log or self.worker.process.returncode is not None)
        _, ended = await asyncio.gather(self.worker.end(number), super().end(number))
        aged = "UPDATE procrastinate_workers SET last_heartbeat = now() - interval '1 hour'"  # spares the wait
        self.postgres.sql(aged, os.environ["ATHLETE_DATABASE_URL"])
        return ended


@pytest.fixture
def serve(chat, model, start, request):
    """Start the real service, on Postgres with a worker, and wait until it listens."""

    async def serve(**variables):
        polls = chat.polls
        service = await start(type(chat).__name__.lower(), "serve", **variables)
        if "ATHLETE_DATABASE_URL" in os.environ:
            service = Pair(service, await start("worker", **variables), request.getfixturevalue("postgres"))
        await until(lambda: chat.polls > polls or service.process.returncode is not None)
        assert service.process.returncode is None, service.log
        return service

    return serve


@pytest.fixture
def chatting(model, project):
    @contextlib.asynccontextmanager
    async def chatting():
        room = Room()
        async with app.open_host(sources.load(project, {}), project, [room]) as room.host, working(room.host):
            yield room

    return chatting
