"""No work is lost, doubled or held up where plans meet stops, rewinds, messages and blueprints."""

import asyncio
import threading

from athlete import app
from athlete.host.client import Client
from athlete.identity.conversations import new_local_session
from athlete.journal.events import Step
from athlete.journal.plan import Plan, overlap
from athlete.settings import sources
from athlete.workspace import worktrees
from tests.plans.script import cast, files, of_lead, opening, plan, step, write
from tests.standins.model import call
from tests.standins.server import until

ASK = call("ask_user", question="Which word?")


def starts(model, name):
    return sum(opening(asked).startswith(f"Step {name}.") and not asked.step for asked in model.asked)


async def test_a_check_added_to_a_finished_step_runs_without_the_step_being_done_again(run, model):
    checked = step("a", checks=[{"file": "a", "contains": ["x"]}])
    session = await run(cast([plan(step("a")), plan(checked), "Done."]))
    assert (session.row.status, starts(model, "a")) == ("done", 1)


async def test_the_leads_step_does_not_hold_up_a_step_that_it_needs(run, model, project):
    own = step("b", "a", worker="lead", files=["a"], status="in_progress")
    session = await run(cast([plan(step("a"), own), plan(step("a"), own | {"status": "completed"}), "Done."]))
    assert (session.row.status, files(project), "Wrote a." in of_lead(model)[1].last) == ("done", {"a": "x"}, True)


def test_the_lead_waits_for_a_worker_that_is_about_to_start_on_its_files():
    steps = Step("a", "", worker="teammate", files=("f",)), Step("b", "", files=("f",))
    assert Plan({each.id: each for each in steps}).lead_must_wait


def test_a_folder_with_a_dot_in_its_name_overlaps_what_it_holds():
    assert [overlap(["conf.d"], [each]) for each in ("conf.d/a.txt", "conf.d/*.txt", "a.txt")] == [True, True, False]


async def test_a_blueprint_in_the_middle_of_a_task_holds_merges_and_repeats_no_step(run, model, project):
    steps = plan(step("a"), step("b", "a"))
    session = await run(cast([steps, "Proposal.", "Done."], b=[ASK, write("b"), "Done."]))
    await run(text="/plan Think again.", session=session)
    session = await run(text="plum", session=session)
    assert (session.state.question.kind == "plan", files(project)) == (True, {"a": "x"})
    session = await run(text="/execute", session=session)
    assert (session.row.status, sorted(files(project))) == ("done", ["a", "b"])
    assert (starts(model, "a"), starts(model, "b")) == (1, 1)


async def test_a_stopped_proposal_does_not_keep_the_lead_from_waiting_later(run):
    hire = call("spawn_teammate", name="mei", role="r", prompt="Step m.", plan_first=True)

    def lead(asked):
        return ASK if "waits for your review" in asked.text else "Waiting."

    session = await run(cast([hire, lead], m=["My plan."]))
    assert list(session.state.team.proposing) == ["mei"]
    assert (await run(text="/stop", session=session)).state.team.proposing == {}


async def test_a_stop_during_a_merge_leaves_the_step_merged_and_undoable(run, model, project, monkeypatch):
    begun, go_on, merge = threading.Event(), threading.Event(), worktrees.merge

    def slow(*arguments):
        begun.set()
        go_on.wait(30)
        return merge(*arguments)

    monkeypatch.setattr(worktrees, "merge", slow)
    model.script(cast([plan(step("a"), step("b", "a")), "Done."]))
    async with app.open_host(sources.load(project, {}), project) as host:
        row = new_local_session(project)
        await Client(host, "terminal").submit(row, "Go.")
        await until(begun.is_set)
        await Client(host, "terminal").submit(row, "/stop")
        asyncio.get_running_loop().call_later(0.3, go_on.set)
        session = await host.run_until_idle(row)
    assert (session.row.status, session.state.task.plan.ends) == ("stopped", {"a": "completed"})
    assert files(project) == {"a": "x"}
    await run(text="/undo", session=session)
    assert files(project) == {}


async def test_a_task_that_is_rewound_to_while_a_worker_ran_can_be_finished(athlete, model, project):
    own = step("b", worker="lead")
    done = plan(step("a"), own | {"status": "completed"})
    model.script(cast([plan(step("a"), own), done, "Done."]))
    assert ((await athlete("Go.")).status, (await athlete("rewind", "1")).status, files(project)) == (0, 0, {})
    assert ((await athlete("resume")).status, files(project)) == (0, {"a": "x"})


async def test_an_ignored_file_is_merged_if_the_step_owns_it_and_can_be_undone(run, project):
    (project / ".athlete").mkdir()
    (project / ".athlete/.athleteignore").write_text("out/\n*.log\n")
    moves = [[write("out/a"), write("build.log")], "Done."]
    session = await run(cast([plan(step("a", files=["out"])), "Done."], a=moves))
    assert (session.row.status, files(project / "out"), files(project)) == ("done", {"a": "x"}, {})
    await run(text="/undo", session=session)
    assert not (project / "out").exists()
