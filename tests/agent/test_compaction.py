import re

from athlete.agent.events import FileCheck
from tests.standins.model import call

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
    second = await run(reader(project, 120, 900), text=REQUEST, checks=[FileCheck("p1")], session=first)
    assert (second.row.status, 0 < model.overflows < 5) == ("done", True)
    opening = model.asked[-1].messages[1]["content"]
    assert all(kept in opening for kept in ("task A is finished", REQUEST, "Step 7 (completed): Turn", "p1 must exist"))
    assert "Task A: say so." not in model.asked[-1].text


async def test_parallel_results_too_large_for_the_context_do_not_end_the_task(run, model, project):
    reader(project, 12, 7000)
    model.window = 8000
    session = await run([call("read_file", path=f"p{n}") for n in range(12)], "Done.")
    assert (session.row.status, len(model.asked[-1].results)) == ("done", 12)


async def test_a_request_that_can_never_fit_is_refused_and_the_session_lives_on(run, model):
    model.window = 6000
    session = await run(text="word " * 9000)
    assert "does not fit" in session.state.task.outcome.reason
    assert (await run(text="Hello.", session=session)).row.status == "done"
