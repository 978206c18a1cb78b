"""Nothing is lost, wherever the crash comes."""

import asyncio
import contextlib
import itertools
import random
import sqlite3

import pytest

import athlete_channels.telegram
from athlete import app
from athlete.host import service
from athlete.settings import sources
from athlete.store import sqlite
from tests.conftest import working
from tests.standins.model import call
from tests.standins.server import until

pytestmark = pytest.mark.slow


def written(db):
    if db.dialect.name == "sqlite":
        return db.connection.total_changes
    return db.exec_driver_sql("SELECT pg_current_xact_id_if_assigned()").scalar()


class PowerCut:
    """Lets so many writing transactions commit. After the last, or just before it, the store never answers again."""

    def __init__(self, store, commits, before):
        self.happened, self._run, self._left, self._before = asyncio.Event(), store.run, commits, before
        store.run = self.run

    async def run(self, work):
        def counted(db):
            changes = written(db)
            result = None if self._left < 0 else work(db)
            self._left -= written(db) != changes
            if self._left < 0 and self._before:
                db.connection.rollback()
            self._before &= self._left >= 0
            return result

        result = await self._run(counted)
        if self._left < 0:
            self.happened.set()
            raise asyncio.CancelledError
        return result


@contextlib.asynccontextmanager
async def serving(project, prepare=lambda host: None):
    settings = sources.load(project, {})
    async with (
        contextlib.aclosing(athlete_channels.telegram.create(settings)) as channel,
        app.open_host(settings, project, [channel], is_service=True) as host,
    ):
        prepared = prepare(host)
        async with working(host):
            task = asyncio.create_task(service.serve(host, [channel]))
            yield prepared
            task.cancel()
            await asyncio.wait([task])


def script(seed, name):
    chance = random.Random(seed)
    commands = (call("run_shell", command=f"echo {n} >> {name}") for n in itertools.count())
    others = [call("list_files"), call("read_file", path=name), call("write_file", path="w", content="x")]
    rounds = [chance.sample([next(commands), *others], chance.randint(2, 3)) for _ in range(2)]
    return *rounds, "Saved missing.pdf.", [next(commands), call("send_file", path="report.txt")], f"Answer {name}."


@pytest.mark.sandbox
@pytest.mark.parametrize(
    ("database", "seed", "before"),
    [("sqlite", 1, False), ("sqlite", 2, True), ("postgres", 2, True)],
    indirect=["database"],
)
async def test_a_crash_at_each_commit_in_turn_loses_nothing(database, telegram, model, project, seed, before):
    (project / "report.txt").write_text("the report")
    for commits in itertools.count():
        name = f"log{commits}"
        model.script(*script(seed, name))
        telegram.bubbles.clear()
        telegram.say(1, "/new Go.", file=("in.txt", b"x"))
        async with serving(project, lambda host, n=commits: PowerCut(host.store, n, before)) as cut:
            await until(lambda cut=cut, name=name: cut.happened.is_set() or telegram.shown(f"Answer {name}."))
            await asyncio.sleep(0.02)
        async with serving(project) as _:
            await telegram.sees(f"Answer {name}.")
            await until(lambda: not telegram.updates)
        ran = (project / name).read_text().split() if (project / name).exists() else []
        shown = [(bubble.text, *bubble.files) for bubble in telegram.bubbles]
        assert (len(ran), telegram.files) == (len(set(ran)), {"report.txt": b"the report"})
        assert len(shown) - len(set(shown)) <= 1  # the send under way, whose record is lost, whoever committed last
        if not cut.happened.is_set():
            break
    assert commits > 15


async def test_a_locked_database_loses_nothing(telegram, model, project, monkeypatch, caplog):
    monkeypatch.setattr(sqlite, "LOCK_PATIENCE", 0.01)
    async with serving(project, lambda host: host.store.backend.file) as file:
        with contextlib.closing(sqlite3.connect(file)) as other:
            model.script(lambda asked: other.execute("BEGIN IMMEDIATE") and "First.", "Second.")
            telegram.say(1, "Go.")
            await until(lambda: "locked" in caplog.text)
            telegram.say(2, "/help")
            await until(lambda: caplog.text.count("locked") > 1)
            assert telegram.updates  # not acknowledged
        await telegram.sees("First.")
        await telegram.sees("/stop")
    assert len(model.asked) == 1


async def test_a_full_disk_loses_nothing(telegram, model, project, caplog):
    async with serving(project, lambda host: host.store) as store:

        async def fill(asked):
            await store.run(lambda db: db.exec_driver_sql("PRAGMA max_page_count = 1").close())
            return "A long answer. " * 2000 + "The end."

        model.script(fill)
        telegram.say(1, "Go.")
        await until(lambda: "full" in caplog.text)
        await store.run(lambda db: db.exec_driver_sql("PRAGMA max_page_count = 99999").close())
        await telegram.sees("The end.")
    assert len(model.asked) == 1
