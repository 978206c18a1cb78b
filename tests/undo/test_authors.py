"""A task's changes are its own: not another session's, and not the user's."""

import asyncio
import time

import pytest

from athlete import app
from athlete.host.channel import Attachment
from athlete.host.client import Client
from athlete.host.schedules.trigger import fire_due
from athlete.identity.conversations import new_local_session
from athlete.settings import sources
from athlete.store import schedules
from tests.standins.model import call
from tests.standins.server import until
from tests.undo.trees import command, each_its_own, sh, tree, write

pytestmark = pytest.mark.sandbox

SLOW = "echo a > own; until [ -e $TMPDIR/go ]; do sleep 0.01; done"


@pytest.fixture
async def slow(start, model, project, state):
    """Start a task whose command runs until the returned function is awaited. Other tasks follow these moves."""

    async def slow(*moves):
        model.script(each_its_own(Slow=[command(SLOW), "Done."], Do=moves))
        running = await start("run", "--json", "Slow")
        await until((project / "own").exists)

        async def finish():
            for folder in state.glob("sessions/*/tmp"):
                (folder / "go").touch()
            return (await running.exit()).json

        return finish

    return slow


@pytest.mark.parametrize("below", [".", "sub"])
async def test_what_another_session_writes_meanwhile_is_not_the_tasks(slow, athlete, project, tmp_path, below):
    (project / below).mkdir(exist_ok=True)
    (sent := tmp_path / "sent.txt").write_text("attached")
    finish = await slow(write("letters/letter.txt", "Dear"), "Done.")
    await athlete("-C", below, "run", "Do it.", "-f", str(sent))
    theirs, result = tree(project), await finish()
    assert (result["files"], "letter" in result["receipt"], "inbox" in result["receipt"]) == (["own"], False, False)
    assert (await athlete("undo", result["sessionId"])).status == 0
    assert tree(project) == {name: each for name, each in theirs.items() if name != "own"}


async def test_where_two_commands_overlap_the_user_is_asked(slow, run, athlete, project):
    finish = await slow(command("echo Dear > letter.txt"), "Done.")
    other, result = await run(), await finish()
    assert (result["files"], "perhaps by you or another task: letter.txt" in result["receipt"]) == (["own"], True)
    assert "own" not in other.state.task.outcome.receipt
    asked = await athlete("undo", result["sessionId"])
    assert (asked.status, "not the task's: letter.txt." in asked.err, len(tree(project))) == (1, True, 2)
    await athlete("undo", "--keep", result["sessionId"])
    assert list(tree(project)) == ["letter.txt"]


async def test_what_the_user_does_after_a_crash_is_not_the_tasks(start, athlete, model, project):
    sh(project, "echo old > draft; echo old > gone")
    model.script(command("rm gone; echo a > own; sleep 0.3; touch $TMPDIR/late; sleep 60"), "Done.")
    running = await start("Go.")
    await until(lambda: list(project.parent.rglob("tmp/late")))
    await running.end()
    sh(project, "echo mine > draft; echo mine > new")
    assert "perhaps by you or another task: draft, new" in (await athlete("resume")).err
    mine, asked = tree(project), await athlete("undo")
    assert (asked.status, "draft, new" in asked.err, tree(project)) == (1, True, mine)
    await athlete("undo", "--keep")
    assert {file.name: file.read_text() for file in project.iterdir()} == {
        "draft": "mine\n",
        "new": "mine\n",
        "gone": "old\n",
    }


async def test_what_the_user_does_after_a_clean_stop_of_the_service_is_not_the_tasks(model, project, athlete):
    model.script(command("echo a > own; sleep 60"), "Done.")
    row = new_local_session(project)
    async with app.open_host(sources.load(project, {}), project) as host:
        await Client(host, "terminal").submit(row, "Go.")
        await until((project / "own").exists)
    (project / "new").write_text("mine")
    await athlete("resume")
    assert ((await athlete("undo")).status, list(tree(project))) == (0, ["new"])


async def test_undo_means_the_chats_latest_change_whichever_session_made_it(
    database, chatting, model, project, monkeypatch
):
    monkeypatch.setenv("ATHLETE_TIMEZONE", "UTC")
    (project / "old").write_text("precious")
    later = call("schedule", prompt="Tidy up", at="PT1H")
    model.script(each_its_own(Write=[[write("mine", "x"), later], "Done."], Tidy=[command("rm old"), "Done."]))
    async with chatting() as room:
        await room.say("Write mine.")
        await fire_due(room.host, room, time.time() + 4000)
        for run in await schedules.open_runs(room.host.store, "room", "1"):
            await room.host.run_until_idle(run)
        assert "nothing to undo" in await room.say("/undo", user="2")
        assert (await room.say("/undo"), sorted(tree(project))) == (
            "Undone: “Tidy up”\nTaken back: old",
            ["mine", "old"],
        )
        await room.say("/new")
        assert ("已撤销：“Write mine.”" in await room.say("/撤销"), list(tree(project))) == (True, ["old"])
        assert ("Write mine." in await room.say("/redo"), sorted(tree(project))) == (True, ["mine", "old"])


@pytest.mark.parametrize("sandbox", [pytest.param(n, marks=pytest.mark.sandbox(n)) for n in ("bubblewrap", "landlock")])
async def test_settings_that_the_user_adds_while_a_server_runs_are_not_lost(
    chatting, model, project, state, monkeypatch, sandbox
):
    monkeypatch.setenv("ATHLETE_SANDBOX", sandbox)
    sh(project, "git init -q")
    added = [".athlete/.env", ".athlete/mcp.json", ".athlete/notes/todo.md", ".git/hooks/pre-commit"]
    model.script(call("background_run", command="sleep 60", server=True), "It runs.")
    async with chatting() as room:
        saying = asyncio.create_task(room.say("Serve."))
        await until(lambda: room.sent)
        for name in added:
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text("ATHLETE_MODEL=mine")
        await room.say("/new")
        await saying
        said = await room.say("/undo") if sandbox == "bubblewrap" else ""
    if sandbox == "bubblewrap":  # it kept the server from these, so they are the user's
        assert [(project / name).read_text() for name in added] == ["ATHLETE_MODEL=mine"] * 4
        assert "There is nothing to undo" in said
    else:
        kept = [*project.rglob("*.refused"), *state.glob("sessions/*/refused/*/.athlete/notes/todo.md")]
        assert (len(kept), [name in "".join(room.sent) for name in added]) == (4, [True] * 4)


async def test_an_attachment_is_no_change_of_the_job_that_was_running(chatting, model, project):
    model.script(call("background_run", command="sleep 60", server=True), "It runs.", "Got it.")
    async with chatting() as room:
        saying = [asyncio.create_task(room.say("Serve."))]
        await until(lambda: room.sent)
        saying.append(asyncio.create_task(room.say("Here.", attachments=(Attachment("a.txt", "sent"),))))
        await until(lambda: "Got it." in room.sent[-1])
        await room.say("/stop")
        await asyncio.gather(*saying)
        assert "nothing to undo" in await room.say("/undo force")
    assert (project / "inbox/a.txt").read_text() == "sent"


async def test_what_a_killed_session_wrote_meanwhile_is_in_doubt(slow, start, athlete, project):
    finish = await slow(command("echo Dear > letter.txt; sleep 60"), "Done.")
    other = await start("run", "Do it.")
    await until((project / "letter.txt").exists)
    await other.end()
    result = await finish()
    assert result["files"] == ["own"]
    assert "letter.txt" in (await athlete("undo", result["sessionId"])).err
    assert (project / "letter.txt").exists()


@pytest.mark.parametrize("users", ["mv thesis final", "mv ../photos photos", "echo mine > diary"])
async def test_a_killed_task_is_undone_at_once_and_keeping_loses_no_file(start, athlete, model, project, users):
    sh(project, "mkdir thesis ../photos; echo chapter > thesis/one; echo raw > IMG; echo cat > ../photos/cat")
    model.script(command("mv IMG trip; sleep 0.3; touch $TMPDIR/late; sleep 60"))
    running = await start("Go.")
    await until(lambda: list(project.parent.rglob("tmp/late")))
    await running.end()
    await asyncio.sleep(1.1)
    sh(project, users)
    before = {file.read_text() for file in project.rglob("*") if file.is_file()}
    assert "--keep" in (await athlete("undo")).err
    assert (await athlete("undo", "--keep")).status == 0
    assert {file.read_text() for file in project.rglob("*") if file.is_file()} == before
    assert (project / "IMG").exists()
