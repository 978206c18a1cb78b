import asyncio
import time

import pytest
import sqlalchemy
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from msgspec.structs import asdict, replace

from athlete.settings import sources
from athlete.store.database import StoreError
from athlete.store.memory_index import Passage
from athlete.store.opening import open_store
from athlete.store.schedules import open_runs
from athlete.store.schema import metadata, sessions
from athlete.store.sqlite import Sqlite
from athlete.store.store import Intake, SessionRow, StalePosition, Store

ROW = SessionRow("s", "chat:1", "7", "/w", 1.0)


@pytest.fixture
def settings(database, project):
    return sources.load(project, {})


@pytest.fixture
def store(settings):
    with open_store(settings) as opened:
        yield opened


async def test_the_migrations_build_the_schema(store):
    plain = {"include_name": lambda name, *_: not (name or "").startswith(("passage_index", "procrastinate"))}
    assert await store.run(lambda db: compare_metadata(MigrationContext.configure(db, opts=plain), metadata)) == []


async def test_commits_are_durable_and_the_state_is_private(store, settings, database):
    setting, durable = ("PRAGMA synchronous", 2) if database == "sqlite" else ("SHOW synchronous_commit", "on")
    assert await store.run(lambda db: db.scalar(sqlalchemy.text(setting))) == durable
    state = sources.state_folder(settings)
    assert not any(each.stat().st_mode & 0o077 for each in (state, *state.glob("*.db")))


async def test_a_message_is_accepted_once_together_with_its_marks(store):
    intake = Intake(ROW, inbox=[("s", b"hello")])
    assert [await store.accept("chat:1", "k", intake, {"cursor": cursor}) for cursor in "ab"] == [True, False]
    assert ([body for _, body in await store.inbox("s")], await store.mark("chat:1", "cursor")) == ([b"hello"], "a")


@pytest.mark.parametrize("events", [[b"mine", b"more"], []])
async def test_an_append_at_a_stale_position_is_refused_whole(store, settings, events):
    await store.accept("chat:1", "k", Intake(ROW, inbox=[("s", b"hello")]), {})
    ((row, _),) = await store.inbox("s")
    with open_store(settings) as other:
        await other.append(ROW, 0, [b"theirs"])
    with pytest.raises(StalePosition):
        await store.append(ROW, 0, events, taken=[row], replies=[b"answer"])
    assert [event for _, event in await store.events("s", 0, 9)] == [b"theirs"]
    assert (len(await store.inbox("s")), await store.mail("chat:1", "7")) == (1, [])


async def test_an_append_that_is_repeated_after_a_lost_answer_counts_once(store):
    for _ in range(2):
        await store.append(ROW, 0, [b"mine"], replies=[b"answer"])
    assert (len(await store.events("s", 0, 9)), len(await store.mail("chat:1", "7"))) == (1, 1)


async def test_transactions_that_share_a_commit_keep_their_order_and_fail_alone(store):
    positions = [0, 1, 1, 2, 0, 3]
    appends = (store.append(ROW, at, [b"%d" % n], replies=[b"%d" % n]) for n, at in enumerate(positions))
    _, *ends = await asyncio.gather(store.run(lambda db: time.sleep(0.05)), *appends, return_exceptions=True)
    assert [n for n, end in enumerate(ends) if isinstance(end, StalePosition)] == [2, 4]
    kept = [b"0", b"1", b"3", b"5"]
    assert [event for _, event in await store.events("s", 0, 9)] == kept
    assert [row.body for row in await store.mail("chat:1", "7")] == kept


async def test_processes_that_write_one_mark_at_once_lose_no_count(store, settings):
    with open_store(settings) as other:
        await asyncio.gather(*(each.count("chat:1", "n", 1 << 31) for each in [store, other] * 20))
    assert await store.mark("chat:1", "n") == str(40 << 31)


async def test_any_text_can_be_kept_and_found(store):
    texts = ["Cafés à\0 l'hôtel 100% :x", "x" * 5000 + " the 预算表", " ".join(f"w{n}" for n in range(200_000))]
    await store.write_passages([Passage("u", "answer", text, "s") for text in texts])
    for sought, index in ((["cafe", "hôtels"], 0), (["the"], 1), (["表"], 1), (["预算"], 1), (["w7"], 2)):
        assert [each.text[:5] for each in await store.search("u", sought, 5)] == [texts[index][:5]]
    assert await store.search("other", ["the"], 5) == await store.search("u", ["y" * 5000], 5) == []


async def test_a_newer_store_is_left_alone(store, settings):
    await store.run(lambda db: db.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StoreError, match="newer Athlete"):
        open_store(settings)


def test_a_file_that_is_no_database_gets_a_clear_error(tmp_path):
    (tmp_path / "a.db").write_text("something else entirely, and long enough to have a header" * 9)
    with pytest.raises(StoreError, match=r"not a database.*backup"):
        Store(Sqlite(tmp_path / "a.db"))


async def test_a_chats_session_is_found_without_going_through_its_ended_runs(project):
    with open_store(sources.load(project, {})) as store:
        runs = [asdict(replace(ROW, id=str(n), schedule="s", status="done", created=2.0 + n)) for n in range(2000)]
        await store.run(lambda db: db.execute(sessions.insert(), [asdict(ROW), *runs]))
        steps = []
        store._reader.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 1)
        assert (await store.current_session("chat:1", "7"), await open_runs(store, "chat:1", "7")) == (ROW, [])
    assert 0 < len(steps) < len(runs)
