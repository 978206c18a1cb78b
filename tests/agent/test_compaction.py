import errno
import re
from pathlib import Path

import pytest

from athlete.journal.events import Check
from athlete.workspace.paths import Workspace
from tests.standins.model import call, delta, refusal, stream

pytestmark = pytest.mark.slow

REQUEST = "Task B: read every page — 每一页 — and keep  this   spacing."


def reader(project, pages, size=3000):
    """Reads page after page. It finds its place from the last result, so it works across a summary."""
    for number in range(pages):
        (project / f"p{number}").write_text(f"page {number} " + "word " * (size // 5))

    def move(asked):
        if not asked.tools:
            return "Notes: task A is finished."
        number = max(map(int, re.findall(r"page (\d+)", asked.text)), default=-1) + 1
        return call("read_file", path=f"p{number}") if number < pages else "All read."

    return move


async def test_old_results_become_pointers_before_anything_is_summarised(run, model, project, monkeypatch):
    monkeypatch.setenv("ATHLETE_CONTEXT_TOKENS", "16000")
    assert (await run(reader(project, 25))).row.status == "done"
    assert all(asked.tools for asked in model.asked)
    pointer = re.search(r'read_file\(path="(.+)"\)', model.asked[-1].results[0])[1]
    with open(pointer) as moved:
        assert moved.read() == (project / "p0").read_text()


async def test_an_overflow_is_survived_whatever_limit_was_assumed(run, model, project, any_wire):
    first = await run("A is done.", text="Task A: say so.")
    model.window, model.asked = 6000, []
    model.setbacks = [call("todo_write", items=[{"id": "7", "text": "Turn the pages", "status": "completed"}])]
    second = await run(reader(project, 120, 900), text=REQUEST, checks=[Check(file="p1")], session=first)
    assert (second.row.status, 0 < model.overflows < 5) == ("done", True)
    opening = model.asked[-1].messages[1]["content"]
    assert all(
        kept in opening for kept in ("task A is finished", REQUEST, "Step 7 (completed, lead): Turn", '{"file":"p1"}')
    )
    assert "Task A: say so." not in model.asked[-1].text


async def test_parallel_results_too_large_for_the_context_do_not_end_the_task(run, model, project):
    reader(project, 12, 7000)
    model.window = 8000
    session = await run([call("read_file", path=f"p{n}") for n in range(12)], "Done.")
    assert (session.row.status, len(model.asked[-1].results)) == ("done", 12)
    assert model.asked[-1].results[0] == (project / "p0").read_text()


async def test_a_request_that_can_never_fit_is_refused_and_the_session_lives_on(run, model):
    model.window = 6000
    session = await run(text="word " * 9000)
    assert "does not fit" in session.state.task.outcome.reason
    assert (await run(text="Hello.", session=session)).row.status == "done"


async def test_a_result_that_fits_is_shown_even_when_the_request_fills_most_of_the_context(
    run, model, project, monkeypatch
):
    monkeypatch.setenv("ATHLETE_CONTEXT_TOKENS", "32000")
    await run(reader(project, 1), text="word " * 17_000)
    assert model.asked[-1].results == [(project / "p0").read_text()]


async def test_a_long_path_does_not_make_pointers_to_pointers(run, model, project, home, monkeypatch):
    monkeypatch.setenv("ATHLETE_HOME", str(home / ("deep" * 60)))
    monkeypatch.setenv("ATHLETE_CONTEXT_TOKENS", "16000")
    assert (await run(reader(project, 30))).row.status == "done"
    pointers = {path for asked in model.asked for path in re.findall(r'path="(.+)"', "\n".join(asked.results))}
    assert pointers and not [path for path in pointers if "moved out" in Path(path).read_text()]


async def test_reasoning_that_goes_back_counts_towards_the_context(run, model, monkeypatch):
    monkeypatch.setenv("ATHLETE_CONTEXT_TOKENS", "16000")
    model.window, steps = 16_000, iter(range(20))

    def thinker(asked):
        if not asked.tools or (step := next(steps, None)) is None:
            return "Done."
        made = {"id": "a", "function": {"name": "read_file", "arguments": f'{{"path": "{step}"}}'}}
        usage = {"choices": [], "usage": {"prompt_tokens": asked.tokens, "completion_tokens": 2020}}
        return stream(delta("stop", reasoning_content="Hmm " * 2000, tool_calls=[made]), usage)

    assert ((await run(thinker)).row.status, model.overflows) == ("done", 0)


async def test_a_failed_request_that_the_user_asks_to_go_on_with_is_kept_word_for_word(run, model, project):
    failed = await run(lambda asked: refusal(402, "No credit"), text=REQUEST)
    model.window = 6000
    assert (await run(reader(project, 60, 900), text="Go on.", session=failed)).row.status == "done"
    assert all(kept in model.asked[-1].messages[1]["content"] for kept in ("Notes on the", REQUEST, "Go on."))


async def test_a_service_waits_for_room_on_the_disk_to_move_results_out(run, project, monkeypatch):
    monkeypatch.setenv("ATHLETE_CONTEXT_TOKENS", "16000")
    keep, faults = Workspace.keep, [OSError(errno.ENOSPC, "No space left on device")]

    def full_once(workspace, text):
        if faults:
            raise faults.pop()
        return keep(workspace, text)

    monkeypatch.setattr(Workspace, "keep", full_once)
    monkeypatch.setattr("athlete.store.store.Store.patient", True)
    assert ((await run(reader(project, 25))).row.status, faults) == ("done", [])
