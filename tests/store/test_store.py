import contextlib
import sqlite3

import pytest
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from athlete.store.database import StoreError
from athlete.store.schema import metadata
from athlete.store.store import Intake, SessionRow, StalePosition, Store

ROW = SessionRow("s", "chat:1", "7", "/w", 1.0)


@pytest.fixture
def store(tmp_path):
    with contextlib.closing(Store(tmp_path / "a.db")) as opened:
        yield opened


async def test_the_migrations_build_the_schema(store):
    plain = {"include_name": lambda name, *_: not (name or "").startswith("passage_index")}
    assert await store.run(lambda db: compare_metadata(MigrationContext.configure(db, opts=plain), metadata)) == []


async def test_commits_are_durable_and_the_file_is_private(store):
    assert await store.run(lambda db: db.scalar(sqlalchemy.text("PRAGMA synchronous"))) == 2
    assert store.file.stat().st_mode & 0o077 == 0


async def test_a_message_is_accepted_once_together_with_its_marks(store):
    intake = Intake(ROW, inbox=[("s", b"hello")])
    assert [await store.accept("chat:1", "k", intake, {"cursor": cursor}) for cursor in "ab"] == [True, False]
    assert ([body for _, body in await store.inbox("s")], await store.mark("chat:1", "cursor")) == ([b"hello"], "a")


async def test_an_append_at_a_stale_position_is_refused_whole(store):
    await store.accept("chat:1", "k", Intake(ROW, inbox=[("s", b"hello")]), {})
    ((row, _),) = await store.inbox("s")
    with contextlib.closing(Store(store.file)) as other:
        await other.append(ROW, 0, [b"theirs"])
    with pytest.raises(StalePosition):
        await store.append(ROW, 0, [b"mine", b"more"], taken=[row], replies=[b"answer"])
    assert [event for _, event in await store.events("s", 0, 9)] == [b"theirs"]
    assert (len(await store.inbox("s")), await store.mail("chat:1", "7")) == (1, [])


def test_a_newer_store_is_left_alone(store):
    with contextlib.closing(sqlite3.connect(store.file)) as db, db:
        db.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="newer Athlete"):
        Store(store.file)


def test_a_file_that_is_no_database_gets_a_clear_error(tmp_path):
    (tmp_path / "a.db").write_text("something else entirely, and long enough to have a header" * 9)
    with pytest.raises(StoreError, match=r"not a database.*backup"):
        Store(tmp_path / "a.db")
