"""The lead splits, delegates, waits and merges."""

import asyncio
import subprocess

import pytest

from athlete.settings import sources
from tests.plans.script import cast, files, of_lead, opening, plan, step, write
from tests.standins.model import call, refusal
from tests.standins.server import until


def read(path):
    return call("read_file", path=path)


def hang(asked):
    return asyncio.Event().wait()


def fail(asked):
    return refusal(402, "No credit")


def trees(home):
    return list(home.glob(".local/share/athlete-worktrees/*/*"))


async def test_steps_run_side_by_side_while_the_lead_waits_and_can_be_undone(run, model, athlete, project, home):
    (project / "uncommitted").write_text("seed")
    barrier = asyncio.Barrier(2)

    async def together(move):
        await barrier.wait()
        return move

    scripts = {name: [lambda asked, name=name: together(write(name, name.upper())), "Done."] for name in "ab"}
    scripts["c"] = [
        [read("a"), read("b"), read("uncommitted")],
        lambda asked: write("c", "".join(asked.results)),
        "Joined.",
    ]
    session = await run(
        cast([plan(step("a"), step("b"), step("c", "a", "b", checks=[{"file": "c"}])), "Done."], **scripts)
    )
    assert (session.row.status, files(project)["c"], len(of_lead(model)), trees(home)) == ("done", "ABseed", 2, [])
    assert ("Joined." in of_lead(model)[1].last, session.state.task.usage.output) == (True, 10 * len(model.asked))
    assert len((await athlete("sessions", "--json")).json) == 1
    await athlete("undo")
    assert files(project) == {"uncommitted": "seed"}


@pytest.mark.parametrize(
    ("steps", "advice"),
    [
        ([step("a", "b"), step("b", "a")], "need each other"),
        ([step("a", "z")], "id z"),
        ([step("a", worker="x")], "no worker x"),
    ],
)
async def test_a_bad_plan_is_refused(use, steps, advice):
    assert advice in await use(plan(*steps))


async def test_a_long_task_is_asked_for_a_plan_once(use):
    results = await use(*(read(f"missing-{n}") for n in range(20)))
    assert sum("todo_write" in result for result in results) == 1


async def test_a_failed_step_blocks_only_what_needs_it(run, project):
    session = await run(cast([plan(step("a"), step("b", "a"), step("c")), "All done."], a=[fail]))
    assert (session.row.status, files(project)) == ("not_done", {"c": "x"})


async def test_a_step_is_not_done_until_its_checks_pass(run, model, project):
    own = step("a", worker="lead", status="completed", checks=[{"file": "a"}])
    session = await run(cast([plan(own, step("b", "a")), write("a"), plan(own, step("b", "a")), "Done."]))
    assert ("its checks fail" in of_lead(model)[1].last, opening(model.asked[3]).startswith("Step b")) == (True, True)
    assert (session.row.status, files(project)) == ("done", {"a": "x", "b": "x"})


async def test_changes_to_different_lines_of_one_file_are_both_kept(run, project):
    (project / "f").write_text("".join(f"{n}\n" for n in range(9)))
    edits = {
        name: [call("edit_file", path="f", old_string=old, new_string=name), "Done."] for name, old in ("a0", "b8")
    }
    await run(cast([plan(step("a", files=[]), step("b", files=[])), "Done."], **edits))
    assert files(project)["f"].split() == ["a", *"1234567", "b"]


async def test_a_conflict_becomes_a_step_and_no_work_is_dropped(run, model, project, home):
    def user_edits(asked):
        (project / "a").write_text("the user's\n")
        return write("a", "the teammate's\n")

    def merge(asked):
        assert files(project) == {"a": "the user's\n"}
        return call("worktree_merge", name=trees(home)[0].name)

    def settle(asked):
        assert ("the user's" in files(project)["a"], "the teammate's" in files(project)["a"]) == (True, True)
        assert "conflict markers" in asked.last
        sequel = {"id": f"merge-{trees(home)[0].name}", "text": "Merge", "status": "completed"}
        return [write("a", "both\n"), plan(step("a"), sequel, step("b", "a"))]

    lead = [plan(step("a"), step("b", "a")), merge, "Done.", settle, "Done."]
    session = await run(
        cast(lead, a=[user_edits, "Done."], b=[read("a"), lambda asked: write("b", asked.last), "Done."])
    )
    assert (session.row.status, files(project)) == ("done", {"a": "both\n", "b": "both\n"})


async def test_a_change_to_a_file_that_the_step_does_not_own_is_not_merged(run, model, project, home):
    session = await run(cast([plan(step("a")), "Done."], a=[[write("a"), write("stray")], "Done."]))
    assert ("does not own: stray" in of_lead(model)[1].last, files(project)) == (True, {})
    assert (session.row.status, "not merged" in session.state.task.outcome.receipt) == ("not_done", True)
    assert files(trees(home)[0]) == {"a": "x", "stray": "x"}


async def test_helpers_answer_their_calls_from_a_fresh_context(run, model, project):
    helpers = [call("task", description=f"Step {name}.", prompt="Go.") for name in "ab"]
    await run(cast([[*helpers, read("b")], "Done."]), text="A secret request.")
    *reports, seen = of_lead(model)[-1].results
    assert ([sum(f"Wrote {name}." in report for report in reports) for name in "ab"], seen) == ([1, 1], "x")
    assert sum("secret" in asked.text for asked in model.asked) == 2


async def test_a_named_teammate_plans_first_writes_back_and_keeps_its_context(run, model, project):
    hire = call("spawn_teammate", name="mei", role="writer", prompt="Step m.", model="other", plan_first=True)
    approve = call("send_message", to="mei", content="Fine.", approve_plan=True)
    again = call("send_message", to="mei", content="Now n.")
    told = set()

    def lead(asked):
        for sign, move in {"waits for your review": approve, "Made m.": again}.items():
            if sign in asked.text and sign not in told:
                return told.add(sign) or move
        return call("read_inbox") if "Made n." in asked.last else "Waiting."

    mei = [
        write("early"),
        "I will write m.",
        [write("m"), call("send_message", to="lead", content="Halfway.")],
        "Made m.",
    ]
    session = await run(cast([hire, lead], m=[*mei, write("n"), "Made n."]))
    assert (session.row.status, files(project), of_lead(model)[-1].results[-1]) == (
        "done",
        {"m": "x", "n": "x"},
        "mei: Halfway.",
    )
    assert {asked.body["model"] for asked in model.asked if asked not in of_lead(model)} == {"other"}


async def test_the_lead_can_shut_a_teammate_down_and_its_work_is_kept(run, model, project, home):
    async def dismiss(asked):
        await until(lambda: any(files(tree) for tree in trees(home)))
        return call("shut_down_teammate", name="mei")

    lead = [call("spawn_teammate", name="mei", role="r", prompt="Step m."), dismiss, "Done."]
    receipt = (await run(cast(lead, m=[write("m"), hang]))).state.task.outcome.receipt
    assert (files(project), files(trees(home)[0]), str(trees(home)[0]) in receipt) == ({}, {"m": "x"}, True)


async def test_a_workers_question_reaches_the_user_while_the_others_go_on(athlete, model, project):
    asking = [call("ask_user", question="Which word?"), lambda asked: write("a", asked.last), "Done."]
    model.script(cast([plan(step("a"), step("b")), "Done."], a=asking))
    waiting = await athlete("Go.")
    assert (waiting.status, "Which word?" in waiting.out, files(project)) == (4, True, {"b": "x"})
    assert ((await athlete("answer", "plum")).status, files(project)["a"]) == (0, "The user answered: plum")


async def test_the_token_limit_covers_the_whole_tree(run, monkeypatch):
    monkeypatch.setenv("ATHLETE_TASK_TOKENS", "9000")
    busy = [lambda asked: read(f"missing-{asked.step}")]
    session = await run(cast([plan(step("a"), step("b")), "Done."], a=busy, b=busy))
    assert "ATHLETE_TASK_TOKENS" in session.state.question.text
    assert (await run(text="/reject", session=session)).row.status == "not_done"


@pytest.mark.sandbox
async def test_stop_reaches_every_worker_and_the_commands_show_them(serve, chat, model, project):
    sleeping = [call("run_shell", command="sleep 60"), write("late")]
    model.script(cast([plan(step("a"), step("b"), step("c", "a")), "Hello."], a=sleeping, b=sleeping))
    service = await serve()
    chat.say(1, "Go.")
    await until(lambda: len(service.running("sleep")) == 2)
    for command, shown in {
        "/tasks": "[c] ○ Step c. (teammate) ← a",
        "/team": "teammate: b",
        "/worktrees": "/a-",
    }.items():
        chat.say(1, command)
        await chat.sees(shown)
    chat.say(1, "How is it going?")
    await chat.sees("waiting for: Step a.")
    chat.say(1, "/stop")
    await chat.sees("Stopped.")
    calls = len(model.asked)
    await until(lambda: not service.children())
    chat.say(1, "Hi.")
    await until(lambda: len(chat.shown("Hello.")) == 2)
    assert (len(model.asked), files(project)) == (calls + 1, {})


@pytest.mark.sandbox
async def test_git_and_dependencies_work_in_a_worktree_and_each_step_can_be_a_commit(athlete, model, project):
    setup = "git init -q; git config user.name M; git config user.email m@a; mkdir .venv; echo lib >.venv/f; touch mine"
    subprocess.run(setup, shell=True, cwd=project, check=True)
    commit = "cat .venv/f > a; git add -A; git -c user.name=T -c user.email=t@a commit -qm Own"
    commit += "; git log --format=%s >> a"
    model.script(cast([plan(step("a"), step("b", "a")), "Done."], a=[call("run_shell", command=commit), "Done."]))
    assert ((await athlete("run", "Go.", "--commit")).status, files(project)["a"]) == (0, "lib\nOwn\nThe workspace\n")
    log = subprocess.run("git log --format=%s --name-only", shell=True, cwd=project, capture_output=True, text=True)
    assert log.stdout.split() == ["Step", "b.", "b", "Step", "a.", "a"]


@pytest.mark.sandbox
async def test_an_outside_agent_gets_only_its_own_credentials_and_a_failure_falls_back(run, project, home, monkeypatch):
    monkeypatch.setenv("ITS_KEY", "its")
    monkeypatch.setenv("OTHER_KEY", "other")
    (home / "login").write_text("in")
    sources.save("language", "en")
    sources.user_file().with_name("workers.toml").write_text("""
        [broken]
        command = ["false"]
        [good]
        command = ["sh", "-c", 'echo $ITS_KEY$OTHER_KEY $(cat ~/login) "$0" | head -1 > a', "{prompt}"]
        env = ["ITS_KEY"]
        logins = ["login"]
        priority = 1
    """)
    session = await run(cast([plan(step("a", worker="broken", text="It's $(a) text")), "Done."]))
    assert (files(project), session.state.task.plan.tried) == (
        {"a": "its in It's $(a) text\n"},
        {"a": ["broken", "good"]},
    )


async def test_the_lead_can_make_keep_and_remove_worktrees(run, model, project, home):
    def inside(asked):
        return write(str(next(tree for tree in trees(home) if tree.name == "try") / "a"))

    tools = [call(f"worktree_{verb}", name="try") for verb in ("remove", "keep", "merge")]
    session = await run(call("worktree_create", name="try"), inside, "Done.", *tools, call("worktree_list"), "Done.")
    assert ("not merged" in model.asked[3].last, "would be lost" in model.asked[4].last) == (True, True)
    assert (session.row.status, files(project), model.asked[-1].last) == ("done", {"a": "x"}, "There are no worktrees.")
