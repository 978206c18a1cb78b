"""A whole state folder that the service of 0.1.0 left behind goes on, on SQLite and on Postgres.

In it, the owner has edited notes.txt and then begun a task that waits for an approval. A guest has a memory, a time
zone, a schedule and a file. That file and a question have yet to be delivered. At a terminal, a helper has worked.
"""

import contextlib
import os
import signal
import sqlite3
import tarfile
from pathlib import Path

import pytest

from athlete.settings import sources
from athlete.store.opening import open_store
from athlete.workspace.paths import key_of
from tests.standins.model import call

FORMATS = Path(__file__).with_name("formats")


@pytest.fixture
def released(database, home, project, request):
    """Unpacks the folder, and changes nothing in it but the path of the home folder."""
    state = sources.state_folder(sources.load(project, {}))
    with tarfile.open(FORMATS / f"0002-{database}.tar.gz") as archive:
        files = {each.name: archive.extractfile(each).read() for each in archive if each.isfile()}
    old, dump = files.pop("home.txt").decode(), files.pop("dump.sql", b"").decode()
    roots = [project, state / "workspaces/telegram-2"]
    keys = {key_of(Path(str(root).replace(str(home), old))): key_of(root) for root in roots}
    for name, data in files.items():
        top, *parts = (keys.get(part, part) for part in name.split("/"))
        (file := Path(project if top == "project" else state, *parts)).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)
    if dump:
        moved = dump.replace(old, str(home)).replace(old.encode().hex(), bytes(home).hex())
        request.getfixturevalue("postgres").sql(moved, os.environ["ATHLETE_DATABASE_URL"])
        return
    with contextlib.closing(sqlite3.connect(state / "athlete.db")) as db, db:
        for table in ("sessions", "schedules"):
            db.execute(f"UPDATE {table} SET workspace = replace(workspace, ?, ?)", [old, str(home)])
        db.execute("UPDATE outbox SET body = CAST(replace(body, ?, ?) AS BLOB)", [old, str(home)])


@pytest.mark.sandbox
async def test_everything_goes_on_where_it_was_left(released, serve, chat, model, project, athlete):
    chat._ids = iter(range(10_000, 20_000))  # the ids of the old messages are known, and would be dropped
    model.script(lambda asked: f"Heard: {asked.last}")
    service = await serve()

    assert (await chat.sees("Which tea?")).user == 2
    assert chat.files == {"diary.txt": b"mine"}
    chat.say(2, "2")
    await chat.sees("Heard: The user answered: black")
    for command, reply in {"/memory": "Drinks oolong", "/schedules": "(0 9 * * *, Asia/Shanghai)"}.items():
        chat.say(2, command)
        assert (await chat.sees(reply)).user == 2
    model.setbacks = [call("read_file", path="diary.txt"), call("read_file", path=str(project / "notes.txt"))]
    chat.say(2, "Read.")
    await chat.sees("outside the workspace")
    assert (model.asked[-1].results[-2], "+0800" in model.asked[-3].last) == ("mine", True)

    chat.say(1, "/approve")
    await chat.sees("Heard: (no output)")
    assert (project / "ran.txt").exists()
    for task in ("Approve this.", "Edit the notes."):
        chat.say(1, "/undo")
        await chat.sees(f"Undone: “{task}”")
    assert [(file.name, file.read_text()) for file in project.iterdir()] == [("notes.txt", "first")]
    await service.end(signal.SIGTERM)

    with open_store(sources.load(project, {})) as store:
        rows = {row.id: row for row in await store.all_sessions()}
    found = {(row.kind, row.user, rows[row.parent].kind if row.parent else "") for row in rows.values()}
    assert found == {
        ("local", "owner", ""),
        ("worker", "owner", "local"),
        ("chat", "owner", ""),
        ("chat", "telegram-2", ""),
    }
