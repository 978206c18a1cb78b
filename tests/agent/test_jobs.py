import re

import psutil
import pytest

from tests.conftest import gone, status_of
from tests.standins.model import call
from tests.standins.server import until

pytestmark = pytest.mark.sandbox


def job(command, **options):
    return call("background_run", command=command, **options)


def logged(home, word):
    return any(word in log.read_text() for log in home.rglob("job-*.log"))


async def test_each_look_shows_only_new_output_and_polling_is_no_repeat(use, home, project):
    async def look(word):
        await until(lambda: logged(home, word))
        (project / "go").touch()
        return call("background_check", job_id=1)

    command = "echo one; until [ -e seen ]; do sleep 0.02; done; echo two; sleep 60"
    polls = [call("background_check")] * 10
    results = await use(
        job(command),
        lambda asked: look("one"),
        call("write_file", path="seen", content=""),
        lambda asked: look("two"),
        *polls,
        call("background_stop", job_id="1"),
        call("background_check"),
    )
    assert [result.partition("running.\n")[2] for result in (results[1], results[3], results[4])] == [
        "one\n",
        "two\n",
        "",
    ]
    assert "was stopped" in results[-1]
    assert not [child for child in psutil.Process().children(recursive=True) if status_of(child, "name") == "sleep"]


async def test_a_task_waits_for_its_job_and_what_the_job_made_is_checked(run, model):
    session = await run(job("sleep 0.3; echo junk > a.pdf; exit 4"), "Waiting.", "Done.")
    assert "ended with exit status 4" in model.asked[-1].text
    assert session.state.task.outcome.reason == "a.pdf does not open"


async def test_the_web_tools_reach_the_sessions_own_server_which_ends_with_the_task(run, model, home, project):
    (project / "a.txt").write_text("served")

    async def probe(asked):
        await until(lambda: logged(home, "port"))
        port = re.search(r"port (\d+)", next(home.rglob("job-1.log")).read_text())[1]
        return call("http_probe", url=f"http://127.0.0.1:{port}/a.txt", body_contains="served")

    session = await run(job("python -m http.server 0 --bind 127.0.0.1"), probe, "Done.")
    assert (session.row.status, model.asked[-1].results[1].startswith("Error")) == ("done", False)
    assert (session.state.live_jobs, "a server was running" in session.state.task.outcome.receipt) == ([], True)


@pytest.mark.parametrize("sandbox", ["auto", "off"])
async def test_a_job_dies_with_athlete_and_the_model_hears_of_it(start, athlete, model, sandbox):
    model.script(job("echo halfway; sleep 60"), "Waiting.", lambda asked: asked.last)
    running = await start("Go.", ATHLETE_SANDBOX=sandbox)
    (sleeper,) = await until(lambda: "waiting for" in running.log and running.running("sleep"))
    await running.end()
    await until(lambda: gone(sleeper))
    assert re.search("killed when Athlete stopped.*\nhalfway", (await athlete("resume")).out)


async def test_stop_ends_the_jobs(start, athlete, model):
    model.script(job("sleep 60"), "Waiting.")
    running = await start("Go.")
    (sleeper,) = await until(lambda: "waiting for" in running.log and running.running("sleep"))
    await athlete("resume", "/stop")
    assert (await running.exit()).status == 130
    await until(lambda: gone(sleeper))


async def test_a_server_does_not_turn_the_repeat_guard_off(run):
    session = await run(job("sleep 60", server=True), call("read_file", path="missing"))
    assert "keeps repeating" in session.state.question.text


async def test_a_command_that_kills_each_time_parks_the_task_though_the_model_looks_around(start, athlete, model):
    model.script(lambda asked: call("list_files") if asked.step % 2 else call("run_shell", command="sleep 60"))
    for arguments in (["Go."], *[["resume"]] * 3):
        running = await start(*arguments)
        await until(lambda running=running: running.running("sleep"))
        await running.end()
    assert "parked" in (await athlete("resume")).out
