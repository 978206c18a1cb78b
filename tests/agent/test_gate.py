"""Done means checked."""

import pytest

from athlete.journal.events import Check
from tests import samples
from tests.standins.model import call


def todo(status):
    return call("todo_write", items=[{"id": "1", "text": "Count the beans", "status": status}])


async def test_a_plain_question_costs_one_call_and_gets_no_receipt(run, model):
    outcome = (await run("Put it in README.md, next to main.py.")).state.task.outcome
    assert (outcome.status, outcome.receipt, len(model.asked)) == ("done", "", 1)


async def test_a_false_claim_is_sent_back_three_times_and_is_then_not_done(run, model):
    outcome = (await run("Saved report.xlsx.")).state.task.outcome
    assert (outcome.status, outcome.reason, len(model.asked)) == ("not_done", "report.xlsx does not exist", 4)
    assert "withdraw_claim" in model.asked[1].last


async def test_the_model_can_make_its_claim_true(run):
    session = await run("Wrote a.docx.", call("write_docx", path="a.docx", content="# A"), "Wrote a.docx.")
    assert (session.row.status, session.state.task.outcome.receipt) == ("done", "✓ a.docx opens\nChanged: a.docx")


async def test_a_withdrawn_claim_shows_on_the_receipt(run):
    session = await run(call("withdraw_claim", name="cv.pdf", reason="an example"), "Call it cv.pdf.")
    assert session.row.status == "done"
    assert "Named but not made: cv.pdf (an example)" in session.state.task.outcome.receipt


@pytest.mark.parametrize("name", ["a.docx", "a.xlsx", "a.pptx", "a.pdf", "a.png", "a.zip"])
async def test_a_deliverable_that_does_not_open_is_not_done(run, name):
    session = await run(call("write_file", path=name, content="only text"), "All done.")
    assert session.state.task.outcome.reason == f"{name} does not open"


@pytest.mark.sandbox
async def test_what_a_command_made_is_opened_too(run):
    session = await run(call("run_shell", command="mkdir out; echo x > out/a.pdf"), "All done.")
    assert session.state.task.outcome.reason == "out/a.pdf does not open"


@pytest.mark.sandbox
async def test_the_reply_may_name_a_file_that_the_task_removed(run, project):
    (project / "old.docx").write_text("x")
    session = await run(call("run_shell", command="rm old.docx"), "Removed old.docx.")
    assert session.row.status == "done"
    assert "Removed: old.docx" in session.state.task.outcome.receipt


async def test_the_reply_may_name_a_file_anywhere_in_the_workspace(run, project):
    (project / "deep").mkdir()
    (project / "deep/季度 报告.xlsx").write_bytes(samples.workbook(A=[[1]]))
    assert (await run("数据在季度 报告.xlsx里。")).row.status == "done"


async def test_other_types_count_as_claims_once_a_tool_was_used(run):
    assert (await run(call("list_files"), "See notes.md.")).state.task.outcome.reason == "notes.md does not exist"


async def test_an_open_step_holds_the_task_up(run, model):
    session = await run(todo("pending"), "Done.", todo("completed"), "Done.")
    assert "Count the beans" in model.asked[2].last
    assert session.row.status == "done"


async def test_an_ended_tasks_plan_and_checks_lie_dormant_until_taken_up(run):
    session = await run(todo("pending"), "Done.", checks=[Check(file="a.txt")])
    assert session.row.status == "not_done"
    assert (await run("Hello.", session=session)).row.status == "done"
    again = await run(
        lambda asked: "Done." if "<athlete>Sent" not in asked.last else todo("completed"), session=session
    )
    assert again.state.task.outcome.reason == "a.txt does not exist"


@pytest.mark.sandbox
async def test_a_failed_check_goes_back_with_its_evidence(run, model):
    moves = "Done.", call("write_file", path="a.txt", content="x"), "Done."
    session = await run(*moves, checks=[Check(command="cat a.txt"), Check(file="a.txt")])
    assert "No such file" in model.asked[1].last
    assert session.state.task.outcome.receipt.startswith("✓ passed: cat a.txt\n✓ a.txt exists")


@pytest.mark.sandbox
async def test_the_verify_command_runs_only_after_a_change(run, monkeypatch):
    monkeypatch.setenv("ATHLETE_VERIFY_COMMAND", "false")
    assert (await run("Hello.")).row.status == "done"
    moves = call("write_file", path="a.txt", content="x"), call("run_shell", command="true"), "Verified."
    assert (await run(*moves)).state.task.outcome.reason == "failed: false"


async def test_a_task_that_keeps_making_progress_keeps_going(run):
    names = [f"{n}.txt" for n in range(6)]
    moves = [move for name in names for move in ("Done.", call("write_file", path=name, content="x"))]
    assert (await run(*moves, "Done.", checks=[Check(file=name) for name in names])).row.status == "done"


async def test_an_empty_reply_is_no_answer(run):
    assert (await run("", "Here it is.")).state.task.outcome.answer == "Here it is."


@pytest.mark.sandbox
async def test_a_named_file_in_an_ignored_folder_is_opened_too(run, project):
    (project / ".athlete").mkdir()
    (project / ".athlete/.athleteignore").write_text("out/")
    session = await run(call("run_shell", command="mkdir out; echo x > out/a.pdf"), "Saved out/a.pdf.")
    assert session.state.task.outcome.reason == "out/a.pdf does not open"


async def test_a_dropped_step_shows_on_the_receipt(run):
    session = await run(todo("pending"), "Done.", call("todo_write", items=[]), "Done.")
    assert "Dropped from the plan: Count the beans" in session.state.task.outcome.receipt
