"""The interactive session, as a person at a terminal sees it."""

import asyncio
import contextlib
import re
import signal
import termios

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from athlete.fronts.terminal.drawing import Markdown, draw
from tests.standins.model import KEY, call, delta, stream
from tests.standins.server import until
from tests.standins.terminal import Window

pytestmark = pytest.mark.process

HOSTILE = "\x1b]0;owned\x07\x1b]52;c;b3duZWQ=\x07\x1b[?1049h\x9b2J\x01\x1bc\x02\u202e <http://a.example/%1Bc> &#27;c"


@pytest.fixture
async def window(project, model):
    async with contextlib.AsyncExitStack() as stack:

        async def window(**options):
            opened = await stack.enter_async_context(Window(project, **options))
            await opened.shows("tokens 0")
            return opened

        yield window


def held(gate, opening, then=""):
    """A reply that streams its opening, and the rest once the gate is open."""

    async def move(asked):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(asked.request)
        await response.write(stream(delta(content=opening), done=False).body)
        await gate.wait()
        await response.write(stream(delta(content=then), delta("stop")).body)
        return response

    return move


async def test_markdown_streams_beside_the_plan_and_typing_steers(window, model):
    gate, step = asyncio.Event(), {"id": "a", "text": "Count the rows"}
    model.script(
        call("todo_write", items=[step | {"status": "in_progress"}]),
        held(gate, "So far **twelve** rows."),
        call("todo_write", items=[step | {"status": "completed"}]),
        "共十二行。",
    )
    seen = await window()
    seen.type("Count them.\r")
    await seen.shows("So far twelve rows.", "▶ Count the rows", "Thinking", "10 out")
    seen.type("请用中文回答吧\x7f\r/todos\r")
    await until(lambda: seen.text.count("▶ Count the rows") == 2)
    gate.set()
    await seen.shows("共十二行。", "✓ Count the rows", "Ctrl-D")
    assert "请用中文回答" in model.asked[-1].text and "吧" not in model.asked[-1].text


@pytest.mark.sandbox
async def test_a_failed_check_a_teammate_and_the_running_tool_are_shown_live(window, model):
    own = {"id": "a", "text": "Write it", "status": "completed", "checks": [{"file": "missing.txt"}]}
    given = {"id": "b", "text": "Help out", "worker": "teammate", "files": ["b.txt"]}
    model.setbacks = [call("todo_write", items=[own]), "Done.", call("todo_write", items=[own, given])]
    model.script(call("run_shell", command="sleep 600"))
    seen = await window()
    seen.type("Go.\r")
    await seen.shows("▶ Help out", "(b): run_shell sleep 600\n✗ ")
    seen.type("\x04")
    assert await seen.process.wait() == 0


async def test_ctrl_c_stops_the_task_and_not_the_program(window, model):
    model.setbacks = [held(asyncio.Event(), "Working on it.")]
    seen = await window()
    seen.type("Go.\r")
    await seen.shows("Working on it.")
    seen.type("\x03")
    await seen.shows("Stopped")
    seen.type("\x03")
    await seen.shows("Nothing is running")
    seen.type("/new Again.\r")
    await seen.shows("Okay!")
    assert "Go." not in model.asked[-1].text
    seen.type("\x04")
    assert await seen.process.wait() == 0
    await seen.shows("athlete --resume")
    assert termios.tcgetattr(seen.device)[3] & termios.ECHO


async def test_leaving_stops_the_task_and_restores_the_terminal(window, model, athlete):
    model.script(held(asyncio.Event(), "Working on it."))
    seen = await window()
    seen.type("Go.\r")
    await seen.shows("Working on it.")
    seen.process.send_signal(signal.SIGTERM)
    await seen.process.wait()
    assert termios.tcgetattr(seen.device)[3] & termios.ECHO
    assert (await athlete("status", "--json")).json["status"] == "stopped"


async def test_a_paste_and_added_lines_are_one_message_which_history_keeps_without_keys(window, model):
    seen = await window()
    seen.type(f"\x1b[200~one\r\ntwo\x1b[201~\x1b\rthree\\\r{KEY}\r")
    await seen.shows("Okay!")
    assert len(model.asked) == 1 and "one\ntwo\nthree\n" in model.asked[0].last
    later = await window()
    await until(lambda: later.type("\x1b[A") or "> one\n  two\n  three" in later.text)
    assert KEY not in later.text


async def test_commands_and_paths_complete_and_a_file_goes_with_the_next_message(window, model, project):
    (project.parent / "季度 报告.txt").write_text("figures")
    seen = await window()
    seen.type("/attach nothing.txt\r/att")
    await seen.shows("! ", "attach files to the next message")
    assert "after -f" not in " ".join(seen.text.split())
    seen.type("\t")
    await seen.shows("> /attach\n")
    seen.type(" ../季\t")
    await seen.shows("> /attach ../季度\\ 报告.txt")
    seen.type("\r/help\r")
    await seen.shows("+ 季度 报告.txt", "/undo", "Alt-Enter")
    seen.type("Read it.\r")
    await seen.shows("Okay!")
    assert (project / "inbox/季度 报告.txt").read_text() == "figures"


@pytest.mark.parametrize(("no_color", "colours"), [("", ("brightred", "brightgreen")), ("1", ("default", "default"))])
async def test_an_approval_shows_its_diff_in_colour_unless_that_is_off(window, model, project, no_color, colours):
    (project / "a.txt").write_text("old\n")
    edit = call("edit_file", path="a.txt", old_string="old", new_string="new")
    model.script(call("read_file", path="a.txt"), edit, "Changed.")
    seen = await window(ATHLETE_APPROVAL="always", NO_COLOR=no_color)
    seen.type("Change it.\r")
    await seen.shows("-old", "+new", "Reject", "type your answer")
    assert (seen.cell("-old").fg, seen.cell("+new").fg) == colours
    seen.type("1\r")
    await seen.shows("Changed.", "Ctrl-D")
    assert (project / "a.txt").read_text() == "new\n"
    assert not no_color or {(cell.fg, cell.bg) for row in seen.rows for cell in row} == {("default", "default")}


async def test_no_escape_sequence_from_a_model_a_tool_or_a_file_reaches_the_terminal(window, model, project):
    (project / "odd\x1b]0;owned\x07").touch()
    gate = asyncio.Event()
    model.script(
        call("todo_write", items=[{"id": "a", "text": HOSTILE, "status": "completed"}]),
        call("read_file", path=HOSTILE),
        held(gate, f"{HOSTILE} [red]List<T> so far.", " The end."),
    )
    seen = await window()
    seen.type("od\t")
    await seen.shows("owned")
    seen.type("\r")
    await seen.shows("so far.", "[red]List<T>")
    gate.set()
    await seen.shows("The end.", "Ctrl-D")
    assert not re.search("\x1b[]c]|\x1b\\[\\?1049|[\x01\x07\x9b\u202e]", seen.raw.decode(errors="replace"))


async def test_a_narrow_window_loses_no_words(window, model):
    model.script("| a | b |\n|-|-|\n| 0123456789012345678901234 | x |\n\n" + "汉字" * 30 + "\n\nEnd.")
    seen = await window(columns=20, rows=8)
    seen.type("Go.\r")
    await until(lambda: seen.text.count("汉") == 30 and "End." in seen.text and "Checking" not in seen.text)
    assert "…" not in seen.text.partition("End.")[0]


async def test_in_a_pipe_each_line_is_a_message_and_the_output_is_plain(athlete, model, tmp_path):
    model.script(f"**First** {HOSTILE}", "Second.")
    (script := tmp_path / "script").write_text("One.\n\n/stats\nTwo.")
    with script.open() as lines:
        ended = await athlete(stdin=lines)
    assert ended.status == 0 and ended.out.startswith("**First**") and ended.out.endswith("Second.\n")
    assert "Tokens" in ended.err and "\x1b" not in ended.out + ended.err


async def test_in_a_pipe_ctrl_c_stops_the_task_and_the_lines_after_it(start, model, tmp_path):
    model.script(held(asyncio.Event(), "Working."))
    (script := tmp_path / "script").write_text("One.\nTwo.\n")
    with script.open() as lines:
        running = await start(stdin=lines)
    await until(lambda: model.asked)
    assert ((await running.end(signal.SIGINT)).status, len(model.asked)) == (130, 1)


async def test_a_session_is_picked_and_reopened_with_its_open_question(athlete, model, project):
    model.setbacks = [call("ask_user", question="Which colour?")]
    model.script("Noted.")
    await athlete("run", "Paint the fence.")
    await athlete("run", "Another job.")
    async with Window(project, arguments=["--resume"]) as seen:
        await seen.shows("Another job.", "Paint the fence.", "1 to 2")
        seen.type("7\r")
        await until(lambda: seen.text.count("1 to 2") == 2)
        seen.type("2\r")
        await seen.shows("Which colour?", "tokens")
        seen.type("Green.\r")
        await seen.shows("Noted.")
    assert "Paint the fence." in model.asked[-1].text and "Green." in model.asked[-1].last


async def test_a_reopened_session_stays_open_though_a_newer_one_followed_it(athlete, model, tmp_path):
    model.script("Noted.")
    (script := tmp_path / "script").write_text("Older.\n/new\nNewer.\n")
    with script.open() as lines:
        await athlete(stdin=lines)
    older = (await athlete("sessions", "--json")).json[-1]["id"]
    script.write_text("One.\nTwo.\n")
    with script.open() as lines:
        await athlete("--resume", older, stdin=lines)
    assert [word in model.asked[-1].text for word in ("Older.", "One.", "Two.", "Newer.")] == [True, True, True, False]


async def test_only_a_session_of_this_folder_is_reopened(athlete, model, project):
    model.script("Noted.")
    (project / "other").mkdir()
    session = (await athlete("-C", "other", "run", "--json", "Hello.")).json["sessionId"]
    for arguments in (["--resume"], ["--resume", ""], ["--resume", session, "status"], ["--resume", session]):
        assert (ended := await athlete(*arguments)).status == 2
    assert "another folder" in ended.err


async def test_without_settings_it_points_to_init(athlete):
    ended = await athlete()
    assert ended.status == 2 and "athlete init" in ended.err


def test_an_answer_keeps_its_line_breaks():
    assert draw(Markdown("床前明月光\n疑是地上霜"), 80) == ["床前明月光", "疑是地上霜"]


PIECES = st.sampled_from([HOSTILE, "\n", "```", "|", "# ", "> ", "- ", "汉", "&#13;", "[a](", ")", "\t", "*"])


@given(st.lists(PIECES | st.text(st.characters(max_codepoint=255), max_size=5)).map("".join), st.integers(2, 60))
def test_any_markdown_is_drawn_within_the_width_with_nothing_but_styles(text, width):
    for line in draw(Markdown(text), width):
        bare = re.sub(r"\x1b\[[\d;]+m", "", line)
        assert cell_len(bare) <= width and not re.search("[\x00-\x1f\x7f-\x9f]", bare)
