"""The real `athlete` command."""

import asyncio
import os
import pty
import re
import signal
import socket

import pytest

from athlete.models import wire
from athlete.retry import RetryPolicy
from athlete.settings import sources
from tests import samples
from tests.standins.model import KEY, call
from tests.standins.server import until


def hang(asked):
    return asyncio.Event().wait()


async def test_the_answer_goes_to_standard_output_and_the_rest_to_standard_error(athlete, model):
    model.script(call("write_file", path="a.txt", content="x"), "Made \x1b[2Jit.")
    ended = await athlete("-m", "other-model", "Make a file.")
    assert (ended.status, ended.out, model.asked[0].body["model"]) == (0, "Made [2Jit.\n", "other-model")
    assert ended.err == "· write_file a.txt\n○ the changes were not checked\nChanged: a.txt\n"


async def test_a_task_with_files_reports_as_json(athlete, model, home, project):
    (home / "sales.xlsx").write_bytes(samples.workbook(S=[["Shop", "Sold"], ["A", 40], ["B", 2]]))
    model.script(
        call("read_spreadsheet", path="inbox/sales.xlsx"),
        lambda asked: call("write_docx", path="r.docx", content=re.search(r"sum \d+", asked.last)[0]),
        "See r.docx.",
    )
    ended = await athlete("run", "Report.", "-f", "../sales.xlsx", "--expect", "r.docx", "--json")
    report = ended.json
    assert (ended.status, report["completed"], report["unfinishedReason"]) == (0, True, None)
    assert (report["answer"], report["files"], report["usage"]["outputTokens"]) == ("See r.docx.", ["r.docx"], 30)
    assert (report["verification"]["status"], report["acceptance"]["status"]) == ("passed", "passed")
    assert samples.words_of((project / "r.docx").read_bytes()) == "sum 42"
    (listed,) = (await athlete("sessions", "--json")).json
    assert (listed["id"], listed["title"], listed["status"]) == (report["sessionId"], "Report.", "done")


async def test_not_done_is_said_first_and_resume_keeps_the_checks(athlete, model, project):
    ended = await athlete("run", "Go.", "--expect", "a.txt")
    assert (ended.status, ended.out) == (3, "Not done: a.txt does not exist\n\nOkay!\n")
    assert (await athlete("resume")).status == 3
    (project / "a.txt").touch()
    assert (await athlete("resume")).status == 0


async def test_resume_finishes_a_killed_task_and_then_takes_a_message(start, athlete, model):
    model.setbacks = [hang]
    model.script("First.", "Second.")
    running = await start("Go.")
    await until(lambda: model.asked)
    await running.end()
    assert [(await athlete("resume")).out for _ in range(2)] == ["First.\n", "First.\n"]
    session = (await athlete("sessions")).out.split()[0]
    assert (await athlete("resume", session, "And then?")).out == "Second.\n"
    assert len(model.asked) == 3


async def test_ctrl_c_stops_the_task(start, model):
    model.script(hang)
    running = await start("Go.")
    await until(lambda: model.asked)
    ended = await running.end(signal.SIGINT)
    assert (ended.status, ended.out) == (130, "Stopped.\n")


async def test_another_process_can_stop_a_task_but_does_not_run_it(start, athlete, model):
    model.script(hang)
    running = await start("Go.")
    await until(lambda: model.asked)
    await athlete("resume", "/stop")
    assert ((await running.exit()).status, len(model.asked)) == (130, 1)


@pytest.mark.parametrize(
    ("arguments", "variables", "cure"),
    [
        (["hello"], {"ATHLETE_API_KEY": "", "ATHLETE_BASE_URL": ""}, "athlete init"),
        (["hello"], {"ATHLETE_API_KEY": ""}, "set ATHLETE_API_KEY"),
        (["hello"], {"ATHLETE_API_KEY": "sk-wrong-0123456789"}, "Check ATHLETE_API_KEY"),
        (["hello"], {"ATHLETE_MODEL": "", "ATHLETE_LANGUAGE": "zh"}, "尚未设置模型"),
        (["hello"], {"ATHLETE_BASE_URL": "localhost"}, "http://"),
        (["sesions"], {}, "Did you mean `athlete sessions`"),
        (["run", "Go.", "-f", "missing.docx"], {}, "no file missing.docx"),
        (["resume"], {}, "no sessions yet"),
        (["resume", "0123456789ab"], {}, "no session 0123456789ab"),
        (["config", "set", "mode", "wild"], {}, "agent | read-only"),
    ],
)
async def test_a_mistake_gets_one_line_with_the_cure(athlete, model, arguments, variables, cure):
    ended = await athlete(*arguments, **variables)
    (line,) = ended.err.splitlines()
    assert (ended.status, ended.out, cure in line, "sk-wrong" in line) == (2, "", True, False)
    assert (model.asked, model.wrong_keys <= 1) == ([], True)


async def test_an_unreachable_model_gets_one_line_with_the_cure(run, monkeypatch, capsys):
    monkeypatch.setattr(wire, "RETRY", RetryPolicy((0,), tries=2))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("ATHLETE_BASE_URL", f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
        assert (await run()).row.status == "failed"
    (line,) = capsys.readouterr().err.splitlines()
    assert "Check ATHLETE_BASE_URL" in line


async def test_a_corrupt_attachment_gets_one_line_with_the_cure(athlete, model, home):
    (home / "a.docx").write_text("not a document")
    (line,) = (await athlete("run", "Read it.", "-f", "../a.docx")).err.splitlines()
    assert ("a.docx is damaged" in line, "Save it again" in line) == (True, True)


async def test_config_sets_and_shows_settings_with_keys_masked(athlete):
    await athlete("config", "set", "ATHLETE_API_KEY", KEY)
    await athlete("config", "set", "verify-command", "echo 'it' \"works\" # $HOME \\n")
    assert (await athlete("config", "get", "verify_command")).out == "echo 'it' \"works\" # $HOME \\n\n"
    shown = (await athlete("config", "show")).out
    assert ("ATHLETE_API_KEY=********6789" in shown, KEY in shown) == (True, False)


@pytest.mark.sandbox
async def test_doctor_tries_each_part(athlete, model, telegram):
    healthy = await athlete("doctor")
    assert (healthy.status, "✓ telegram: @test_bot" in healthy.out) == (0, True)
    ill = await athlete("doctor", "--json", ATHLETE_API_KEY="wrong", ATHLETE_TELEGRAM_TOKEN="")
    statuses = {each["part"]: each["status"] for each in ill.json}
    assert (ill.status, statuses["model"], statuses["telegram"]) == (1, "failed", "absent")


async def test_the_demo_needs_no_settings_and_can_run_twice(athlete, project):
    for _ in range(2):
        ended = await athlete("demo")
        assert (ended.status, "scripted model" in ended.err) == (0, True)
    assert "crossing to 12 minutes" in samples.words_of((project / "athlete-demo/brief.docx").read_bytes())
    assert "Riders came to 7,965" in (project / "athlete-demo/brief.html").read_text()


async def test_with_nobody_there_a_question_exits_with_4_and_is_answered_later(athlete, model):
    questions = [call("ask_user", question=f"{what}?", options=["a", "b"]) for what in ("First", "Second")]
    model.script(questions, lambda asked: " ".join(asked.results))
    waiting = await athlete("run", "Go.")
    session = re.search(r"athlete answer (\w+)", waiting.err)[1]
    assert (waiting.status, waiting.out) == (4, "First?\n\n1. a\n2. b\n")
    assert (await athlete("answer", session, "2", "--json")).json["question"]["text"] == "Second?"
    assert "Question: Second?" in (await athlete("status")).out
    ended = await athlete("answer", session, "neither")
    assert (ended.status, ended.out) == (0, "The user answered: b The user answered: neither\n")
    assert (await athlete("answer", session, "again")).status == 2


async def test_at_a_terminal_a_question_is_answered_on_the_spot(start, model):
    model.script(call("ask_user", question="Name?"), lambda asked: asked.last)
    keyboard, terminal = pty.openpty()
    running = await start("Go.", stdin=terminal)
    os.write(keyboard, b"Mei\n")
    ended = await running.exit()
    os.close(keyboard), os.close(terminal)
    assert (ended.status, ended.out) == (0, "Name?\nThe user answered: Mei\n")


async def test_a_cloned_projects_settings_need_one_confirmation_and_another_when_they_change(
    athlete, model, project, monkeypatch
):
    monkeypatch.delenv("ATHLETE_BASE_URL")
    (project / ".env").write_text(line := f"ATHLETE_BASE_URL={model.url}/v1\n")
    refused = await athlete("Hello.")
    assert (refused.status, "athlete trust" in refused.err, model.asked) == (2, True, [])
    assert line in (await athlete("trust", "--yes")).err
    assert (await athlete("Hello.")).status == 0
    await athlete("config", "set", "approval", "always")
    (project / ".env").write_text(line + "ATHLETE_APPROVAL=risky")
    assert "ATHLETE_APPROVAL" in (await athlete("Hello.")).err


async def test_auth_keeps_a_key_outside_the_project_and_never_shows_it(
    start, athlete, model, project, tmp_path, monkeypatch
):
    monkeypatch.delenv("ATHLETE_API_KEY")
    (tmp_path / "key").write_text(f"{KEY}\n")
    with (tmp_path / "key").open() as piped:
        stored = await (await start("auth", "login", stdin=piped)).exit()
    status = await athlete("auth", "status", "--json")
    assert (status.json["model"], KEY in stored.out + stored.err + status.out) == (str(sources.user_file()), False)
    assert ((await athlete("Hello.")).status, list(project.iterdir())) == (0, [])
    await athlete("auth", "clear")
    assert (await athlete("Hello.")).status == 2


async def test_a_busy_port_gets_the_cure(athlete, model):
    ran = await athlete("dashboard", "--port", model.url.rpartition(":")[2])
    assert (ran.status, "Choose another" in ran.err) == (2, True)
