"""Services and workers as real processes, on a real Postgres."""

import asyncio
import os
import signal

import pytest

from athlete.agent import prompt
from athlete.settings import sources
from athlete.store.opening import open_store
from athlete.store.store import Intake, SessionRow
from tests.plans.script import cast, files, plan, step, write
from tests.standins.model import call
from tests.standins.server import until

pytestmark = pytest.mark.usefixtures("postgres")

WAIT = call("run_shell", command="echo ran >> log; until [ -e go ]; do sleep 0.05; done; echo over")


@pytest.fixture
def worker(start):
    async def worker(**variables):
        started = await start("worker", **variables)
        await until(lambda: "working for" in started.log)
        return started

    return worker


def queued(postgres):
    return postgres.sql("SELECT lock FROM procrastinate_jobs ORDER BY id", os.environ["ATHLETE_DATABASE_URL"])


async def test_a_message_and_its_job_commit_together_or_not_at_all(postgres, project):
    def failing(row):
        yield row.id, b"first"
        raise OSError

    with open_store(sources.load(project, {})) as store:
        chat, terminal = (SessionRow(name, name, "1", "/w", 1.0) for name in ("chat", "terminal"))
        with pytest.raises(OSError):
            await store.accept("chat", "k", Intake(chat, failing(chat)), {})
        assert queued(postgres) == []
        for row in (chat, terminal):
            await store.accept(row.channel, "k", Intake(row, [(row.id, b"hello")]), {})
    assert queued(postgres) == [("chat",)]


@pytest.mark.sandbox
async def test_the_sessions_of_a_dead_and_of_a_frozen_worker_move_on(serve, worker, chat, model, project):
    """The frozen one wakes with a reply in hand, while its successor is still at work."""
    thawed, asked_again, finish = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def stale(asked):
        await thawed.wait()
        return call("run_shell", command="touch zombie")

    async def fresh(asked):
        asked_again.set()
        await finish.wait()
        return "Fresh answer."

    dead = (await serve()).worker
    serving = call("background_run", command="sleep 600")
    model.script(lambda asked: fresh(asked) if "Slowly" in asked.text else [serving, WAIT], lambda asked: asked.last)
    chat.say(1, "Go.")
    await until((project / "log").exists)
    frozen = await worker()
    await dead.end()
    model.setbacks = [stale]
    chat.say(2, "Slowly.")
    await until(lambda: not model.setbacks)
    frozen.process.send_signal(signal.SIGSTOP)
    heir = await worker()

    await asked_again.wait()
    thawed.set()
    frozen.process.send_signal(signal.SIGCONT)
    await chat.sees("was killed when Athlete stopped")
    await asyncio.sleep(0.3)
    finish.set()
    await heir.end(signal.SIGTERM)
    await chat.sees("Fresh answer.")
    chat.say(2, "/new Slowly, again.")
    await until(lambda: len(chat.shown("Fresh answer.")) == 2)
    assert ((project / "log").read_text(), list(project.parent.rglob("zombie"))) == ("ran\n", [])
    assert any(prompt.INTERRUPTED in result for asked in model.asked for result in asked.results)


@pytest.mark.sandbox
async def test_a_worker_finishes_its_step_on_sigterm_and_another_goes_on(serve, worker, chat, model, project):
    model.script(WAIT, lambda asked: f"It said {asked.last}")
    first = (await serve()).worker
    chat.say(1, "Go.")
    await until((project / "log").exists)
    first.process.terminate()
    await until(lambda: "finishing the steps of 1" in first.log)
    (project / "go").touch()
    assert ((await first.exit()).status, len(model.asked)) == (0, 1)
    await worker()
    await chat.sees("It said over")


@pytest.mark.sandbox
async def test_a_command_and_the_chat_outlast_a_crash_of_postgres(postgres, serve, chat, model, project):
    model.script(WAIT, lambda asked: f"It said {asked.results[0]}")
    first = (await serve()).worker
    chat.say(1, "Go.")
    await until((project / "log").exists)
    await asyncio.to_thread(postgres.stop)
    try:
        (project / "go").touch()
        chat.say(2, "/help")
        await until(lambda: "cannot be used" in first.log)
    finally:
        await asyncio.to_thread(postgres.start)
    await chat.sees("It said over")
    await chat.sees("/stop")
    assert postgres.password not in first.log


async def test_a_bot_has_one_poller_and_the_standby_takes_over(serve, start, chat, model, monkeypatch):
    monkeypatch.setenv("ATHLETE_TIMEZONE", "UTC")
    model.script(call("schedule", prompt="Tea", at="PT2S", reminder=True), "Set.")
    active = (await serve()).service
    standby = await start("telegram", "serve")
    await until(lambda: "standing by" in standby.log)
    chat.say(1, "Remind me.")
    await chat.sees("Set.")
    assert "started as" not in standby.log
    assert (await active.end(signal.SIGTERM)).status == 0
    await chat.sees("⏰ Tea")
    chat.say(1, "/help")
    await chat.sees("/stop")
    assert len(chat.shown("⏰ Tea")) == 1


async def test_teammates_go_on_at_other_workers_and_their_questions_come_back(serve, worker, chat, model, project):
    first = (await serve()).worker

    async def delegate(asked):
        await worker(ATHLETE_MODEL="second")
        return plan(*map(step, "abcdefgh"), step("z", "a"))

    asking = [call("ask_user", question="Which word?"), lambda asked: write("z", asked.last), "Done."]
    model.script(cast([delegate, "All merged."], z=asking))
    chat.say(1, "Go.")
    await chat.sees("Which word?")
    assert {asked.body["model"] for asked in model.asked} == {"test-model", "second"}
    await first.end(signal.SIGTERM)
    chat.say(1, "plum")
    await chat.sees("All merged.")
    assert files(project) == dict.fromkeys("abcdefgh", "x") | {"z": "The user answered: plum"}


@pytest.mark.sandbox
async def test_stop_reaches_teammates_at_every_worker(serve, worker, chat, model, project, athlete):
    sleeping = [call("run_shell", command="sleep 60"), write("late")]
    model.script(cast([plan(*map(step, "abc")), "Hello."], **dict.fromkeys("abc", sleeping)))
    workers = [(await serve()).worker, await worker()]
    chat.say(1, "Go.")
    await until(lambda: sum(len(each.running("sleep")) for each in workers) == 3)
    assert "is running" in (await athlete("delete", (await athlete("sessions", "--json")).json[0]["id"], "-y")).err
    chat.say(1, "/stop")
    await chat.sees("Stopped.")
    assert ([each.running("sleep") for each in workers], files(project)) == ([[], []], {})


async def test_a_terminal_runs_its_own_session_with_no_worker(athlete, model, postgres):
    assert ((await athlete("Hello there.")).out, queued(postgres)) == ("Okay!\n", [])


async def test_a_worker_refuses_folders_that_are_not_the_clusters(serve, athlete, home):
    await serve()
    (home / "other").mkdir()
    own, other = await athlete("worker", ATHLETE_HOME=str(home / "own")), await athlete("worker", "-C", home / "other")
    assert (own.status, "shared file system" in own.err) == (2, True)
    assert "is served from" in other.err


@pytest.mark.parametrize(
    ("password", "cause"), [("hunter2", "authentication failed"), ("a@hunter2", "percent"), ("hunter2/a", "percent")]
)
async def test_a_wrong_password_is_named_and_not_shown(athlete, postgres, password, cause):
    url = os.environ["ATHLETE_DATABASE_URL"].replace(postgres.password, password)
    ended = await athlete("sessions", ATHLETE_DATABASE_URL=url)
    assert (cause in ended.err, "hunter2" in ended.err) == (True, False)


async def test_a_service_and_a_busy_worker_can_be_ended_while_postgres_is_away(postgres, serve, chat, model):
    stopped = asyncio.Event()

    async def late(asked):
        await asyncio.to_thread(postgres.stop)
        stopped.set()
        return "Too late."

    model.script(late)
    pair = await serve()
    chat.say(1, "Go.")
    await stopped.wait()
    try:
        await until(lambda: "cannot be used" in pair.worker.log)
        pair.worker.process.terminate()
        await until(lambda: "finishing" in pair.worker.log)
        ends = await asyncio.gather(pair.worker.end(signal.SIGTERM), pair.service.end(signal.SIGTERM))
    finally:
        await asyncio.to_thread(postgres.start)
    assert [each.status for each in ends] == [0, 0]
