"""Exporting, archiving and deleting sessions."""

import asyncio
import contextlib
import os
import pty
import sqlite3

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from athlete import app
from athlete.fronts.cli import root
from athlete.host.sessions.ledger import literal
from athlete.journal import events as e
from athlete.settings import sources
from athlete.store.opening import open_store
from athlete.store.store import Intake, SessionRow
from tests.conftest import Exit
from tests.plans.script import cast, plan, step, write
from tests.standins.model import call, refusal
from tests.standins.server import until


@pytest.fixture
def command(project):
    """Run a command that needs no process of its own in this one, which spares its start."""

    async def command(*words):
        ran = await asyncio.to_thread(
            CliRunner(catch_exceptions=False).invoke, root.athlete, ["-C", str(project), *words]
        )
        return Exit(ran.exit_code, ran.stdout, ran.stderr)

    return command


async def test_an_export_holds_the_files_and_a_ledger_and_overwrites_nothing(run, command, project, home):
    moves = call("ask_user", question="Which tone?"), plan(step("a", worker="lead", status="completed")), write("a")
    session = await run(*moves, "Wrote a.", text=f"```\n# Fill {project}/a", checks=[e.Check(file="a")])
    await run(text="<b>warm</b>", session=session)
    async with app.open_host(sources.load(project, {}), project, []) as host:
        await (same := host.session(session.row)).catch_up()
        await same.record(e.Reviewed(("Too short.",)), e.ResultConfirmed("ann", "abc", 0), e.Learned("Ask first."))
    await command("archive")
    assert (await command("export", "--all", "--out", "../out")).status == 0
    folder = home / "out" / session.row.id
    text = (folder / "LEDGER.md").read_text()
    for part in ("````text\n```\n# Fill ./a\n````", "- [x] a: Step a.", r": \<b\>warm", "- ✓", "- Too short."):
        assert part in text
    assert "ann at 1970-01-01 00:00:00 UTC" in text and str(home) not in text
    assert "- Ask first." in (home / "out/LEDGER.md").read_text() and (folder / "files/a").read_text() == "x"
    (folder / "LEDGER.md").unlink()
    (folder / "files/a").write_text("mine")
    assert (await command("export", session.row.id, "--out", "../out")).status == 1
    assert (folder / "files/a").read_text() == "mine" and not (folder / "LEDGER.md").exists()


@given(st.text(r"ab1 ._-+*#`[]()<>&;!\|~=", max_size=12))
def test_a_line_of_the_ledger_stays_text(text):
    tokens = MarkdownIt().parse(literal(text))
    assert {token.type for token in tokens} <= {"paragraph_open", "inline", "paragraph_close"}
    assert "".join(part.content for token in tokens for part in token.children or ()) == " ".join(text.split())


async def test_an_archived_session_is_out_of_sight_until_it_is_resumed(run, athlete, command):
    session = (await run("Hello.")).row.id
    await command("archive")
    assert (await command("status")).status == 2
    assert [row["id"] for row in (await command("sessions", "--archived", "--json")).json] == [session]
    await athlete("resume", session)
    assert [row["id"] for row in (await command("sessions", "--json")).json] == [session]


async def test_a_chat_whose_session_is_archived_does_not_fall_back_to_an_older_one(project):
    with open_store(sources.load(project, {}), in_memory=True) as store:
        for created, name in enumerate("ab"):
            await store.accept("chat", name, Intake(SessionRow(name, "chat", "ann", "", created)), {})
        await store.set_archived("b", True)
        assert await store.current_session("chat", "ann") is None
        await store.set_archived("b", False)
        assert (await store.current_session("chat", "ann")).id == "b"


async def test_a_chat_whose_session_is_deleted_does_not_fall_back_to_an_older_one(project):
    with open_store(sources.load(project, {}), in_memory=True) as store:
        for created, name in enumerate("abcd"):
            await store.accept("chat", name, Intake(SessionRow(name, "chat", "ann", "", created)), {})
        await store.delete(["c"])
        assert (await store.current_session("chat", "ann")).id == "d"
        for name in "db":
            await store.delete([name])
            assert await store.current_session("chat", "ann") is None
        await store.accept("chat", "e", Intake(SessionRow("e", "chat", "ann", "", 9)), {})
        assert (await store.current_session("chat", "ann")).id == "e"


async def test_deleting_takes_the_workers_along_and_spares_all_work(run, command, project):
    failing = [write("b"), lambda asked: refusal(402, "No credit")]
    session = await run(cast([plan(step("a"), step("b")), "Done."], b=failing))
    ended, workspace = await command("delete", session.row.id, "--yes"), session.workspace
    (kept,) = workspace.trees.iterdir()
    assert str(kept) in ended.err and (kept / "b").exists() and (project / "a").exists()
    assert not [*workspace.state.glob("sessions/*"), *workspace.state.glob("locks/*")]
    with contextlib.closing(sqlite3.connect(workspace.state / "athlete.db")) as db:
        assert not any(db.execute(f"SELECT 1 FROM {t}").fetchall() for t in ("sessions", "journal", "inbox", "outbox"))


async def test_deleting_asks_at_a_terminal_and_refuses_a_running_session(model, start, athlete, command):
    model.script(lambda asked: asyncio.Event().wait())
    running = await start("run", "Wait.")
    await until(lambda: model.asked)
    session = (await command("status", "--json")).json["sessionId"]
    assert "is running" in (await command("delete", session, "--yes")).err
    await running.end()
    ours, theirs = pty.openpty()
    os.write(ours, b"n\n")
    assert (await athlete("delete", session, stdin=theirs)).status == 1
    assert (await command("status", session)).status == 0
    os.close(ours)
    os.close(theirs)


async def test_a_script_deletes_only_with_yes(run, command):
    session = (await run("Hello.")).row.id
    refused = await command("delete", session)
    assert refused.status == 2 and "--yes" in refused.err
    assert (await command("status", session)).status == 0


async def test_an_empty_id_is_not_the_latest_session_and_a_tilde_may_start_a_folders_name(run, command, project):
    session = (await run("Hello.")).row.id
    for words in (["archive"], ["export", "--out", "out"], ["delete", "--yes"], ["undo"], ["status"]):
        assert (await command(*words, "")).status == 2
    await command("export", "--out", "~no such user")
    assert (project / "~no such user" / session / "LEDGER.md").exists()
