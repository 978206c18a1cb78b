"""What every chat channel must do, shown on the real service process."""

import asyncio
import re
import shutil
import signal

import pytest

from tests import samples
from tests.conftest import gone
from tests.standins.model import call
from tests.standins.server import until

CHANNELS = ["telegram", "weixin", "forum"]


def pytest_generate_tests(metafunc):
    """Every test runs on every channel. Those on crashes and order run on a cluster too."""
    on_cluster = ["telegram postgres"] if metafunc.definition.get_closest_marker("cluster_too") else []
    metafunc.parametrize("chat", CHANNELS + on_cluster, indirect=True)


@pytest.fixture
def chat(request):
    channel, *_ = [request.getfixturevalue(name) for name in request.param.split()]
    return channel


def echo(asked):
    return "Heard " + " ".join(re.findall(r"message-\w+", asked.last))


@pytest.mark.cluster_too
async def test_files_go_in_and_a_checked_report_comes_back(serve, chat, model, project):
    def write(asked):
        revenue, auditor = re.search(r"sum (\d+)", asked.results[0])[1], re.search(r"Auditor \w+", asked.results[1])[0]
        return call("write_docx", path="报告.docx", content=f"# 报告\n\nRevenue {revenue}. {auditor}.")

    def read(asked):
        if "message-go" not in asked.text:
            pytest.fail("the model was asked before the request had come")
        return [call("read_spreadsheet", path="inbox/季度 报告.xlsx"), call("read_docx", path="inbox/memo.docx")]

    model.script(read, write, "Here is 报告.docx.", call("send_file", path="报告.docx"), "Here is 报告.docx.")
    service = await serve()
    book = samples.workbook(Cover=[["Nothing here"]], Sales=[["Shop", "Revenue"], ["A", 7100], ["B", 231]])
    chat.say(1, file=("季度 报告.xlsx", book))
    chat.say(1, file=("memo.docx", samples.word("Memo", nested="Auditor Quillfeather")))
    chat.say(1, "message-go")

    answer = await chat.sees("Here is 报告.docx.")
    assert "✓ 报告.docx opens" in answer.text
    assert "Revenue 7331. Auditor Quillfeather." in samples.words_of(chat.files["报告.docx"])
    assert (project / "inbox/季度 报告.xlsx").read_bytes() == book
    assert "read_spreadsheet" in model.asked[0].tools
    assert len(chat.shown("Here is")) == 1
    ended = await service.end(signal.SIGTERM)
    assert ended.status == 0
    assert (ended.err.count("started as"), ended.err.count("delivered the file 报告.docx")) == (1, 1)


@pytest.mark.cluster_too
async def test_a_message_delivered_again_after_a_restart_runs_once(serve, chat, model):
    model.script(echo)
    service = await serve()
    chat.say(1, "message-one")
    await chat.sees("Heard message-one")
    await service.end(signal.SIGTERM)
    chat.redeliver()
    chat.say(1, "message-two")
    await serve()
    await chat.sees("message-two")
    assert [bubble.text for bubble in chat.bubbles] == ["Heard message-one", "Heard message-two"]


@pytest.mark.cluster_too
async def test_killed_after_acknowledging_it_answers_unprompted(serve, chat, model):
    model.setbacks = [lambda asked: asyncio.Event().wait()]
    model.script(echo)
    service = await serve()
    chat.say(1, "message-one")
    await until(lambda: model.asked and not chat.updates)
    await service.end()
    await serve()
    await chat.sees("Heard message-one")


@pytest.mark.cluster_too
async def test_mail_outlasts_an_outage_and_a_restart_in_order(serve, chat, model):
    model.script(echo)
    service = await serve()
    chat.down = True
    for count, name in enumerate(("message-one", "message-two"), 1):
        chat.say(1, name)
        await until(lambda count=count: service.log.count("ended as done") == count)
    await service.end()
    chat.down = False
    await serve()
    await chat.sees("message-two")
    assert [bubble.text for bubble in chat.bubbles] == ["Heard message-one", "Heard message-two"]
    assert len(model.asked) == 2


async def test_the_user_hears_which_attachment_is_lost_too_big_or_broken(serve, chat, model):
    await serve()
    chat.say(1, file=("lost.txt", None))
    chat.say(1, file=("huge.bin", b"x"), size=1 << 30)
    chat.say(1, file=("broken.docx", b"not a zip"))
    chat.say(1, "Read these.")
    await chat.sees("Okay!")
    assert chat.shown("could not get lost.txt")
    assert re.search(r"over .*\d+ MB", chat.shown("huge.bin")[0].text)
    assert chat.shown("broken.docx is damaged")
    assert "lost.txt" in model.asked[0].text


async def test_attachments_stay_in_the_inbox_and_overwrite_nothing(serve, chat, model, project):
    await serve()
    for name, data in (("../../a.txt", b"one"), ("a.txt", b"two"), ("..", b"three")):
        chat.say(1, file=(name, data))
    chat.say(1, "Read these.")
    await chat.sees("Okay!")
    saved = {str(path.relative_to(project)): path.read_bytes() for path in project.rglob("*") if path.is_file()}
    assert saved == {"inbox/a.txt": b"one", "inbox/a (2).txt": b"two", "inbox/file": b"three"}


@pytest.mark.sandbox
@pytest.mark.cluster_too
async def test_a_command_cut_by_a_kill_does_not_run_again(serve, chat, model, project):
    model.script(call("run_shell", command="echo x >> n.txt; sleep 60"), "Recovered.")
    service = await serve()
    chat.say(1, "Go.")
    (sleeper,) = await until(lambda: service.running("sleep"))
    await service.end()
    await until(lambda: gone(sleeper))
    await serve()
    await chat.sees("Recovered.")
    assert (project / "n.txt").read_text() == "x\n"
    assert "outcome unknown" in model.asked[-1].results[0]


@pytest.mark.sandbox
@pytest.mark.cluster_too
async def test_stop_ends_the_command_and_starts_nothing_more(serve, chat, model, project):
    calls = [call("run_shell", command="sleep 60; touch late"), call("write_file", path="later", content="x")]
    model.script(calls, echo)
    service = await serve()
    chat.say(1, "Go.")
    (sleeper,) = await until(lambda: service.running("sleep"))
    chat.say(2, "/stop")
    assert (await chat.sees("Nothing is running")).user == 2
    chat.say(1, "/help")
    await chat.sees("/stop — ")
    assert not gone(sleeper)
    chat.say(1, "/stop")
    await chat.sees("Stopped.")
    await until(lambda: gone(sleeper))
    chat.say(1, "message-next")
    await chat.sees("Heard message-next")
    assert list(project.iterdir()) == []
    assert "Not run" in model.asked[-1].results[1]


@pytest.mark.sandbox
async def test_no_child_outlives_the_service(serve, chat, model):
    model.script(call("run_shell", command="sleep 300"))
    service = await serve()
    chat.say(1, "Go.")
    (sleeper,) = await until(lambda: service.running("sleep"))
    assert (await service.end(signal.SIGTERM)).status == 0
    await until(lambda: gone(sleeper))


@pytest.mark.cluster_too
async def test_a_message_during_a_task_steers_it(serve, chat, model):
    heard = asyncio.Event()

    async def slow(asked):
        await heard.wait()
        return "An answer that is out of date."

    model.script(slow, echo)
    await serve()
    chat.say(1, "message-one")
    await until(lambda: model.asked)
    chat.say(1, "message-two")
    await until(lambda: not chat.updates)
    heard.set()
    await chat.sees("Heard message-two")
    assert not chat.shown("out of date")


async def test_new_forgets_the_conversation(serve, chat, model):
    model.script(echo)
    await serve()
    chat.say(1, "message-one")
    await chat.sees("Heard")
    chat.say(1, "/new")
    chat.say(1, "message-two")
    await chat.sees("Heard message-two")
    assert "message-one" not in model.asked[-1].text
    assert chat.shown("new session")


async def test_the_program_speaks_the_users_language(serve, chat, model):
    await serve()
    chat.say(1, "/帮助")
    await chat.sees("停止当前任务")
    chat.say(2, "你好，请问你能做什么")
    await chat.sees("Okay!")
    chat.say(2, "/stop")
    await chat.sees("当前没有进行中的任务")


async def test_long_code_and_wide_tables_arrive_whole(serve, chat, model):
    lines = [f"line {n:03} 😀 <&> if a < b and c > d: pass  # **not bold**" for n in range(170)]
    cell = "长" * 300
    model.script("```python\n" + "\n".join(lines) + f"\n```\n\n| a | b |\n|---|---|\n| {cell} | x |\n\nThe end.")
    await serve()
    chat.say(1, "Go.")
    await chat.sees("The end.")
    text = "\n".join(bubble.text for bubble in chat.bubbles)
    assert [line for line in text.splitlines() if line.startswith("line ")] == lines
    assert cell in text


async def test_two_files_arrive_as_they_were_and_a_missing_one_is_an_error(serve, chat, model, project):
    (project / "季度 报告.xlsx").write_bytes(book := samples.workbook(A=[[1]]))
    (project / "b.txt").write_text("first")
    sends = [call("send_file", path=path) for path in ("季度 报告.xlsx", "b.txt", "missing.txt")]
    model.script(sends, call("write_file", path="b.txt", content="second"), "Sent.")
    service = await serve()
    chat.down = True
    chat.say(1, "Go.")
    await until(lambda: "ended as done" in service.log)
    chat.down = False
    await chat.sees("Sent.")
    assert chat.files == {"季度 报告.xlsx": book, "b.txt": b"first"}
    assert "no file missing.txt" in model.asked[-1].results[2]


async def test_a_stranger_causes_nothing_but_a_log_line(serve, chat, model):
    service = await serve()
    chat.say(999, "Let me in.", file=("a.txt", b"x"))
    chat.say(1, "Hello.")
    await chat.sees("Okay!")
    assert (len(model.asked), chat.downloads, len(chat.bubbles)) == (1, 0, 1)
    assert re.search(r"ignored user \S*999", service.log)


async def test_a_guest_cannot_see_the_owners_files(serve, chat, model, project):
    (project / "private.txt").write_text("the owner's")
    model.script(
        [call("read_file", path=str(project / "private.txt")), call("write_file", path="a", content="")], "Okay!"
    )
    await serve(PATH=f"{project}:/usr/bin")
    chat.say(2, "Go.")
    await chat.sees("Okay!")
    assert "outside the workspace" in model.asked[-1].results[0]
    assert "Wrote" in model.asked[-1].results[1]
    assert not (project / "a").exists()


async def test_a_second_service_for_the_same_bot_refuses_to_start(serve, chat, athlete, home):
    await serve()
    second = await athlete(
        type(chat).__name__.lower(),
        "serve",
        ATHLETE_HOME=str(shutil.copytree(home / ".local/state/athlete", home / "other")),
    )
    assert (second.status, "already serves" in second.err) == (2, True)


@pytest.mark.sandbox
async def test_what_a_killed_command_made_is_still_checked(serve, chat, model):
    model.script(call("run_shell", command="echo junk > report.docx; sleep 60"), "All done.")
    service = await serve()
    chat.say(1, "Go.")
    await until(lambda: service.running("sleep"))
    await service.end()
    await serve()
    await chat.sees("Not done: report.docx does not open")


@pytest.mark.sandbox
@pytest.mark.cluster_too
async def test_a_file_sent_just_before_a_stop_is_kept(serve, chat, model, project):
    model.script(call("run_shell", command="sleep 60"), echo)
    service = await serve()
    chat.say(1, "Go.")
    await until(lambda: service.running("sleep"))
    chat.say(1, file=("a.txt", b"kept"))
    chat.say(1, "/stop")
    await chat.sees("Stopped.")
    chat.say(1, "message-read")
    await chat.sees("Heard message-read")
    assert ((project / "inbox/a.txt").read_text(), len(model.asked)) == ("kept", 2)
    assert "inbox/a.txt" in model.asked[-1].last


async def test_new_takes_a_request_along(serve, chat, model):
    model.script(echo)
    await serve()
    chat.say(1, "/new message-one")
    await chat.sees("Heard message-one")


ASK = call("ask_user", question="Which colour?", options=["red", "blue"])


@pytest.mark.cluster_too
async def test_a_question_waits_through_a_restart_for_its_own_user(serve, chat, model):
    model.script(ASK, lambda asked: f"Painting: {asked.last}")
    service = await serve()
    chat.say(1, "Paint it.")
    assert "2. blue" in (await chat.sees("Which colour?")).text
    await service.end(signal.SIGTERM)
    await serve()
    chat.say(2, "/session")
    chat.say(1, "/session")
    assert (await chat.sees("waiting for an answer")).user == 1
    chat.say(1, "2")
    await chat.sees("Painting: The user answered: blue")
    assert len(model.asked) == 2


@pytest.mark.cluster_too
async def test_a_chats_question_can_be_answered_at_the_terminal(serve, chat, model, athlete):
    model.script(ASK, lambda asked: asked.last)
    await serve()
    chat.say(1, "Paint it.")
    await chat.sees("Which colour?")
    assert (await athlete("answer", "green")).out == "The user answered: green\n"
    await chat.sees("The user answered: green")


async def test_a_waiting_task_can_be_stopped(serve, chat, model):
    model.script(ASK, echo)
    await serve()
    chat.say(1, "Paint it.")
    await chat.sees("Which colour?")
    chat.say(1, "/stop")
    chat.say(1, "message-next")
    await chat.sees("Heard message-next")
    assert chat.shown("Stopped.")


async def test_commands_show_the_plan_and_the_settings_in_both_languages(serve, chat, model):
    plan = call("todo_write", items=[{"id": "1", "text": "Count *all* beans", "status": "in_progress"}])
    model.script(plan, lambda asked: asyncio.Event().wait())
    await serve()
    chat.say(1, "Go.")
    await until(lambda: len(model.asked) == 2)
    for command, reply in {"/todos": "▶ Count *all* beans", "/config": "Model: test-model", "/会话": "进行中"}.items():
        chat.say(1, command)
        await chat.sees(reply)


async def test_one_stuck_chat_holds_up_no_other(serve, chat, model):
    await serve()
    chat.stuck = {1}
    chat.say(1, "Hello.")
    await until(lambda: chat.refused)
    chat.say(2, "Hello.")
    assert (await chat.sees("Okay!")).user == 2


async def test_a_message_sent_while_it_is_down_is_answered(serve, chat, model):
    await (await serve()).end()
    chat.say(1, "Hello.")
    await serve()
    await chat.sees("Okay!")


@pytest.mark.sandbox
async def test_a_question_is_answered_while_a_job_runs_and_its_end_wakes_the_task(serve, chat, model, project):
    job = call("background_run", command="until [ -e go ]; do sleep 0.02; done; echo harvest $((6 * 7))")
    model.script(job, "It is running.", echo, lambda asked: "Got " + re.search(r"harvest \d+", asked.last)[0])
    await serve()
    chat.say(1, "Go.")
    assert "waiting for: until" in (await chat.sees("It is running.")).text
    chat.say(1, "message-question")
    await chat.sees("Heard message-question")
    chat.say(1, "/background")
    await chat.sees("— working")
    (project / "go").touch()
    await chat.sees("Got harvest 42")
    assert len(model.asked) == 4


@pytest.mark.cluster_too
async def test_a_task_that_kills_the_service_four_times_is_parked(serve, chat, model):
    model.script(lambda asked: echo(asked) if "message-hi" in asked.last else asyncio.Event().wait())
    chat.say(1, "Go.")
    for count in range(1, 5):
        service = await serve()
        await until(lambda count=count: len(model.asked) == count)
        await service.end()
    await serve()
    await chat.sees("parked")
    chat.say(1, "message-hi")
    await chat.sees("Heard message-hi")
