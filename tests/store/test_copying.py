"""Backups, and the move to Postgres."""

import asyncio
import contextlib
import itertools
import os

import pytest
from sqlalchemy import select

from athlete.errors import Declined
from athlete.settings import sources
from athlete.store import copying, schema
from athlete.store.opening import open_store, sqlite_file
from athlete.store.sqlite import Sqlite
from athlete.store.store import Intake, SessionRow, Store
from tests.standins.model import call

ROW = SessionRow("s", "chat:1", "7", "/w", 1.0)


def contents(db):
    return {name: sorted(map(tuple, db.execute(select(table)))) for name, table in schema.metadata.tables.items()}


async def test_a_backup_of_a_store_in_use_is_whole(athlete, project):
    async def write():
        for position in itertools.count():
            await store.append(ROW, position, [b"x" * 9000], replies=[b"y"])

    with open_store(sources.load(project, {})) as store:
        await store.accept("chat:1", "k", Intake(ROW), {})
        writing = asyncio.create_task(write())
        first, again = [await athlete("store", "backup", "备份.db") for _ in range(2)]
        writing.cancel()
    assert (first.status, "exists already" in again.err, (project / "备份.db").stat().st_mode & 0o077) == (0, True, 0)
    with contextlib.closing(Store(Sqlite(project / "备份.db"))) as copy:
        assert len(await copy.events("s", 0, 10**6)) == len(await copy.mail("chat:1", "7")) > 0


async def test_a_copied_store_is_the_same_and_goes_on(run, use, model, athlete, project, postgres, monkeypatch):
    url = os.environ.pop("ATHLETE_DATABASE_URL")
    monkeypatch.setenv("ATHLETE_TIMEZONE", "UTC")
    reminder = call("schedule", prompt="Tea", at="PT1H", reminder=True)
    waiting = await run(
        [call("remember", text="喜欢乌龙茶"), reminder, call("write_file", path="a", content="")],
        call("ask_user", question="Which?"),
        "Thanks.",
    )
    with open_store(settings := sources.load(project, {})) as old:
        await old.accept("chat:1", "k", Intake(ROW, [("s", b"unread")], [b"unsent"]), {"cursor": "9"})
        before = await old.run(contents)
        monkeypatch.setenv("ATHLETE_DATABASE_URL", url)
        assert "is in use" in (await athlete("store", "copy")).err
    assert "Copied 2 session(s)" in (await athlete("store", "copy")).out
    with open_store(sources.load(project, {})) as new:
        assert (await new.run(contents), all(before.values())) == (before, True)
        with pytest.raises(Declined, match="holds sessions"):
            await copying.copy(sqlite_file(settings), new)
    assert postgres.sql("SELECT lock FROM procrastinate_jobs", url) == [("s",)]
    assert (await run(text="Green", session=waiting)).row.status == "done"
    assert "喜欢乌龙茶" in await use(call("recall", query="乌龙"))
