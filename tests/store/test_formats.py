"""What an earlier version stored opens whole. The files in `formats` are never written again."""

import contextlib
import json
import shutil
import sqlite3
from pathlib import Path

import msgspec
import pytest

from athlete import app
from athlete.host import inbox
from athlete.host.channel import decode_outbound
from athlete.settings import sources
from athlete.store import copying, schedules
from athlete.store.opening import open_store, sqlite_file
from athlete.store.schema import REVISION
from athlete.store.store import TEAM

FORMATS = Path(__file__).with_name("formats")


def within(old, new):
    """Whether all that was stored is still there. A later version may have further fields."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    return len(old) == len(new) and all(map(within, old, new)) if isinstance(old, list) else old == new


def is_whole(stored, decoded):
    return within(json.loads(stored), json.loads(msgspec.json.encode(decoded)))


@pytest.fixture(params=sorted(FORMATS.glob("*.db")), ids=lambda file: file.stem)
async def rows(request, database, model, project):
    """Puts the old store in place, and gives its rows as they were."""
    settings = sources.load(project, {})
    (file := sqlite_file(settings)).parent.mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(shutil.copyfile(request.param, file))) as db, db:
        db.execute("UPDATE sessions SET workspace = ?", [str(project)])
        db.row_factory = sqlite3.Row
        tables = ("sessions", "journal", "inbox", "outbox", "passages", "schedules", "marks")
        found = {name: db.execute(f"SELECT * FROM {name} ORDER BY rowid").fetchall() for name in tables}
    if database == "postgres":
        with open_store(settings) as target:
            await copying.copy(file, target)
    assert all(found.values())
    return found


def test_the_present_format_has_its_store():
    assert (FORMATS / f"{REVISION}.db").exists()


async def test_every_row_is_read_and_a_waiting_task_goes_on(rows, project, model, run):
    async with app.open_host(sources.load(project, {}), project, []) as host:
        store, waiting = host.store, []
        for old in rows["sessions"]:
            await (session := host.session(await store.session(old["id"]))).catch_up()
            assert (session.row.title, session.row.status) == (old["title"], old["status"])
            journal = [each["event"] for each in rows["journal"] if each["session"] == old["id"]]
            unread = [each["body"] for each in rows["inbox"] if each["session"] == old["id"]]
            unsent = [each["body"] for each in rows["outbox"] if each["session"] == old["id"]]
            read = [*await session.journal(), *(await inbox.waiting(session)).values()]
            read += [decode_outbound(each.body) for each in await store.undelivered(old["id"])]
            assert all(is_whole(*pair) for pair in zip([*journal, *unread, *unsent], read, strict=True))
            assert bool(session.state.question) == (old["status"] == "waiting")
            if session.state.question and old["channel"] == "terminal" and not old["chat"].startswith(TEAM):
                waiting.append(session)
        for old in rows["marks"]:
            assert await store.mark(old["channel"], old["name"]) == old["value"]
        for old in rows["schedules"]:
            assert (await schedules.find(store, old["id"])).prompt == old["prompt"]
        for old in (each for each in rows["passages"] if each["kind"] == "fact"):
            assert old["text"] in [each.text for each in await store.memories(old["user"])]
        assert [each.text for each in await store.search("owner", ["乌龙"], 1)] == [
            "喜欢乌龙茶",
            "记住我喜欢乌龙茶，每天九点提醒我。",
        ]
    (asked,) = [each for each in waiting if each.state.question.text == "Which tea?"]
    ended = await run(lambda asked: asked.last, text="Green", session=asked)
    assert (ended.row.status, ended.state.task.answer) == ("done", "The user answered: Green")
