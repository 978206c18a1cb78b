"""What an earlier version stored opens whole. The files in `formats` are never written again."""

import contextlib
import json
import shutil
import sqlite3
import tarfile
import time
from datetime import date
from pathlib import Path
from typing import get_args

import msgspec
import pytest

from athlete import app
from athlete.host import inbox
from athlete.host.channel import Outbound, decode_outbound
from athlete.journal import events
from athlete.settings import sources
from athlete.store import copying, schedules
from athlete.store.opening import open_store, sqlite_file
from athlete.store.schema import REVISION
from athlete.store.store import SHARED
from athlete.workspace.paths import key_of
from tests.standins.server import until

FORMATS = Path(__file__).with_name("formats")


def within(old, new):
    """Whether all that was stored is still there. A later version may have further fields."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):  # an edit is stored as a list, which has since got two flags
        return new[len(old) :] in ([], [False, False]) and len(new) >= len(old) and all(map(within, old, new))
    return old == new


def is_whole(stored, decoded):
    old, new = json.loads(stored), json.loads(msgspec.json.encode(decoded))
    if "yes_or_no" in old:  # these facts have moved to other fields
        new |= {"yes_or_no": decoded.yes_or_no, "kind": decoded.scope}
    if old.get("text") == "(no output)":
        old["text"] = ""
    return within(old, new)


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


def test_no_stored_tag_changes_with_the_name_of_its_class():
    tags = {each.__struct_config__.tag for union in (events.Event, inbox.Item, Outbound) for each in get_args(union)}
    assert tags >= set((FORMATS / "tags.txt").read_text().split())


async def test_what_only_the_wording_of_0_1_0_told_has_become_data(database, project, model):
    interrupted = "Interrupted, outcome unknown: this call may have run in part or in full. Look at its effects."
    unchecked = {
        "kind": "plan",
        "status": "failed",
        "label": "",
        "evidence": "You changed code, and no command checks it.",
    }
    old = [
        {"type": "Finished", "call": "1", "text": interrupted, "error": True},
        {"type": "Finished", "call": "2", "text": "oops\n[exit status 3]"},
        {"type": "Judged", "findings": [unchecked]},
        {"type": "Asked", "key": "c 1f", "text": "执行？", "yes_or_no": True, "kind": "outside"},
        *({"type": "Asked", "key": key, "text": "?", "yes_or_no": True} for key in ("blueprint:1", "limit:~t", "c")),
    ]
    settings = sources.load(project, {})
    (file := sqlite_file(settings)).parent.mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(shutil.copyfile(FORMATS / "0002.db", file))) as db, db:
        db.executemany("INSERT INTO journal VALUES ('s', ?, 0, ?)", enumerate(map(msgspec.json.encode, old)))
    with open_store(settings) as store:
        if database == "postgres":
            await copying.copy(file, store)
        finished, failed, judged, *asked = [events.decode(stored) for _, stored in await store.events("s", 0, 9)]
    assert (finished.interrupted, judged.findings[0].asks_for_check, asked[0].scope) == (True, True, "outside")
    assert failed.exit_status == 3
    assert [each.kind for each in asked] == ["approval", "plan", "daily_limit", "confirmation"]


async def test_a_guests_open_question_about_the_daily_limit_goes_to_the_owner(project, chatting, monkeypatch):
    monkeypatch.setenv("ATHLETE_DAILY_TOKENS", "100")
    account = f"~tokens:2:{date.today()}"
    asked = {"type": "Asked", "key": f"limit:{account}:1", "text": "?", "options": ["Go on", "Stop"], "yes_or_no": True}
    old = map(msgspec.json.encode, [{"type": "Received", "text": "Hello.", "sent": "now"}, asked])
    (file := sqlite_file(sources.load(project, {}))).parent.mkdir(parents=True)
    with contextlib.closing(sqlite3.connect(shutil.copyfile(FORMATS / "0002.db", file))) as db, db:
        workspace = str(file.parent / "workspaces/room-2")
        columns = "id, channel, chat, workspace, created, title, status, updated, archived, schedule"
        db.execute(
            f"INSERT INTO sessions ({columns}) VALUES ('s', 'room', '2', ?, 1, '', 'waiting', 1, 0, '')", [workspace]
        )
        db.executemany("INSERT INTO journal VALUES ('s', ?, 0, ?)", enumerate(old))
        db.execute("INSERT INTO marks VALUES ('room', ?, '150', ?)", [account, time.time()])
    async with chatting() as room:
        await room.host.recover(room)
        await until(lambda: room.sent_to["1"])
        await room.say("/approve")
        await until(lambda: "Okay!" in room.sent_to["2"])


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
            if session.state.question and session.row.kind == "local":
                waiting.append(session)
        for old in rows["marks"]:
            channel, name = old["channel"], old["name"]
            if name.startswith("~tokens::"):  # it has become the owner's
                channel, name = SHARED, name.replace("::", ":owner:")
            assert await store.mark(channel, name) == old["value"]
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


async def test_what_0_1_0_kept_for_undo_is_undone_and_redone(database, project, athlete, model):
    """Its last task was killed in `rm notes.txt; sleep 60`. The one before edited a file, and removed a folder."""
    settings = sources.load(project, {})
    with tarfile.open(FORMATS / "0002-undo.tar.gz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            top, _, name = member.name.replace("KEY", key_of(project)).partition("/")
            file = (project if top == "project" else sources.state_folder(settings)) / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(archive.extractfile(member).read())
            file.chmod(member.mode)
    with contextlib.closing(sqlite3.connect(sqlite_file(settings))) as db, db:
        db.execute("UPDATE sessions SET workspace = ?", [str(project)])
    if database == "postgres":
        await athlete("store", "copy")
    await athlete("prune")
    await athlete("resume")
    seen = []
    for words in (["undo", "--force"], ["undo"], ["redo"]):
        await athlete(*words)
        seen.append({str(file.relative_to(project)): len(file.read_bytes()) for file in project.rglob("*.*")})
    later = {"a.txt": 4, "node_modules/m.js": 2, "notes.txt": 6}
    assert seen == [later, later | {"a.txt": 6, "data/big.bin": 2 << 20}, later]
