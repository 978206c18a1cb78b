"""Workflows and rigor where their features meet: loops with joins, stops with nesting, and YAML as it is typed."""

import asyncio
import subprocess
import time

import pytest

from athlete.errors import BadRequest, ToolError
from athlete.host import inbox
from athlete.journal import events as e
from athlete.journal.state import State
from athlete.journal.workflow import WorkflowRun
from athlete.plans.scheduler import Scheduler
from athlete.plans.workflows import engine, parsing, templates
from athlete.plans.workflows import files as flow_files
from tests.plans.script import files, plan, write
from tests.plans.test_flows import OWN, by_opening
from tests.standins.server import until


@pytest.mark.parametrize(
    "command",
    [
        """echo "$(printf '[%s]' {{ x }})" """,
        """echo "$(printf '[%s]' '{{ x }}')" """,
        "cat <<END\n[{{ x }}]\nEND",
        "cat <<'END' >/dev/null\nit's\nEND\nprintf '[%s]\\n' {{ x }}",
        """cat <<< "[{{ x }}]" """,
    ],
)
def test_a_value_stays_whole_in_a_substitution_and_a_here_document(command):
    text = "a  * '\"$(echo b)\\"
    ran = subprocess.run(["bash", "-c", templates.command(command, {"x": text})], capture_output=True, text=True)
    assert ran.stdout == f"[{text}]\n"


def test_a_value_that_the_shell_would_not_fill_in_is_refused():
    with pytest.raises(ToolError, match="without quotes"):
        templates.command("cat <<'END'\n{{ x }}\nEND", {"x": "a"})


def test_yaml_is_read_as_people_mean_it():
    flow = parsing.parse(
        "inputs: {day: {default: 2024-01-31}, n: {default: 3}}\n"
        "steps: [{id: a, ask: Well, options: [yes, no]}, {id: b, run: 'echo ${#PATH}'}]",
        "f",
    )
    assert (flow.steps[0].options, flow_files.started(flow, {}).inputs) == (
        ("yes", "no"),
        {"day": "2024-01-31", "n": "3"},
    )


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("run: y", "`run` is given twice"),
        ("model: {{ inputs.x }}", "needs quotes"),
        ("if: '{{ 1 }} == 1'", "expected token"),
        ("expect: ['{{ inputs.x }}']", "dangling"),
    ],
)
def test_validation_names_what_would_go_wrong_later(line, fault):
    with pytest.raises(BadRequest, match=f"f:4: .*{fault}"):
        parsing.parse(f"steps:\n  - id: a\n    run: x\n    {line}\n", "f")


def test_a_join_on_any_does_not_start_on_a_failure():
    text = """steps: [{id: a, run: x, may_fail: true}, {id: b, run: x, needs: []},
        {id: c, run: x, needs: [a, b], join: any}]"""
    progress = WorkflowRun(parsing.parse(text, "f"), {})
    progress.end("a", "failed", None)
    assert "c" not in progress.due


@pytest.mark.sandbox
async def test_a_loop_waits_for_the_slow_side_of_a_join_and_inner_loops_count_anew(run, define, project):
    define("""
        steps:
          - {id: top, run: "echo x >> rounds; rm -f joined; wc -l < rounds"}
          - {id: fast, run: "echo x >> tries; wc -l < tries", repeat: [{while: steps.fast.output | int is odd, max: 1}]}
          - id: slow
            needs: [top]
            run: until [ -e joined ]; do sleep .05; done; sleep .4; echo {{ steps.top.output }} >> log
          - id: both
            needs: [fast, slow]
            join: any
            run: touch joined
            repeat: [{from: top, while: steps.top.output | int < 2, max: 2}]
    """)
    assert ((await run(text="/flow test")).row.status, files(project)["log"].split()) == ("done", ["1", "2"])


@pytest.mark.sandbox
async def test_a_stopped_nested_workflow_goes_on_where_it_was(start, athlete, model, define, project):
    define("steps: [{id: a, flow: inner}]")
    define(
        "steps: [{id: a, run: echo a >> log}, {id: b, prompt: Wait.}, {id: c, ask: Word}, "
        "{id: d, run: 'echo {{ steps.c.output }} >> log'}]",
        "inner",
    )
    model.setbacks = [lambda asked: until(lambda: False), "Fine."]
    running = await start("flow", "run", "test")
    await until(lambda: model.asked)
    assert (await running.end(2)).status == 130
    assert (await athlete("resume")).status == 4
    assert ((await athlete("answer", "d")).status, files(project), len(model.asked)) == (0, {"log": "a\nd\n"}, 2)
    assert ((await athlete("undo")).status, files(project)) == (0, {"log": "a\n"})


@pytest.mark.sandbox
async def test_a_failed_step_can_be_removed_and_resuming_calls_no_model_for_rigor(athlete, model, define):
    define("steps: [{id: a, run: echo a | tee log}, {id: b, run: exit 1}]")
    await athlete("flow", "run", "test")
    define("steps: [{id: a, run: echo a | tee log}]")
    assert ((await athlete("resume", ATHLETE_RIGOR="standard")).out, model.asked) == ("a\n", [])


@pytest.mark.sandbox
async def test_a_function_imports_its_neighbours_and_any_value_can_be_a_string_output(run, define):
    folder = define("steps: [{id: a, python: 'f.py:f'}]\noutputs: {all: {value: '{{ steps.a.output }}'}}")
    (folder / "f.py").write_text("from beside import N\ndef f(): return [N]")
    (folder / "beside.py").write_text("N = 1.5")
    assert (await run(text="/flow test")).state.task.outputs == {"all": "[1.5]"}


async def test_a_rewind_to_an_agents_step_leaves_nothing_open(athlete, model, define, project):
    define("steps: [{id: a, agent: Write.}, {id: b, prompt: Say.}]")
    model.script(by_opening(Write=[write("a"), "Done."], Say="Said."))
    await athlete("flow", "run", "test")
    await athlete("rewind", "a")
    assert ((await athlete("resume")).out, files(project), len(model.asked)) == ("Said.\n", {"a": "x"}, 4)


@pytest.mark.sandbox
async def test_a_step_that_ends_just_before_a_stop_is_not_run_again(run, athlete, define, project, monkeypatch):
    async def stop_first(scheduler, step, child):
        if child.state.task.outcome:
            await child.services.store.put(*inbox.addressed(scheduler.lead.row, inbox.Stop(time.time())))
        return bool(child.state.task.outcome)

    monkeypatch.setattr(Scheduler, "_check_worker", stop_first)
    define("steps: [{id: a, run: echo a >> log}, {id: b, run: echo b >> log}]")
    assert (await run(text="/flow test")).row.status == "stopped"
    assert ((await athlete("resume")).status, files(project)) == (0, {"log": "a\nb\n"})


async def test_a_plan_of_the_leads_does_not_keep_a_workflow_open(run, define):
    define("steps: [{id: a, ask: Word}]")
    session = await run(text="/flow test")
    for event in (e.Planned((e.Step("1", "Work", status="completed"),)), e.StepEnded("a", "merged", output="Yes.")):
        session.state.apply(event)
    recorded = []
    session.record = lambda *events: asyncio.sleep(0, recorded.extend(events))
    assert (await engine.feed(session), recorded) == (True, [e.FlowEnded({}, "Yes.")])


async def test_a_step_whose_merge_clashed_can_be_tried_again(athlete, model, define, project):
    def clash(asked):
        (project / "a").write_text("the user's")
        return write("a")

    define("steps: [{id: a, agent: Write.}]")
    model.setbacks = [clash, "Done.", write("a"), "Done."]
    assert (await athlete("flow", "run", "test")).status == 3
    assert ((await athlete("resume")).status, files(project)) == (0, {"a": "x"})


def test_taking_up_an_earlier_plan_does_not_lower_the_rigor():
    state, planned = State(), e.Planned((e.Step("1", "Work"),))
    for event in (e.Received("Go.", ""), planned, e.Ended("stopped"), e.Received("On.", "", rigor="complex"), planned):
        state.apply(event)
    assert state.task.rigor == "complex"


@pytest.mark.parametrize("signal", [2, 9])
async def test_a_review_that_was_cut_short_is_made_up(start, athlete, model, signal):
    reviews = iter([lambda asked: until(lambda: False), lambda asked: '{"findings": []}'])
    model.script(by_opening(Review=lambda asked: next(reviews)(asked), Go=[plan(OWN), write("a"), "Done."]))
    running = await start("run", "Go.", "--rigor", "complex")
    await until(lambda: len(model.asked) == 4)
    await running.end(signal)
    assert (await athlete("resume")).status == 4
    assert (await athlete("approve")).out == "Done.\n"


@pytest.mark.sandbox
async def test_a_nested_workflow_cannot_write_more_than_its_step_may(athlete, define, project):
    define("steps: [{id: a, flow: inner, writes: [a]}]")
    define("steps: [{id: a, run: echo > a; echo > b, writes: [a, b], may_fail: true}]", "inner")
    await athlete("flow", "run", "test")
    assert files(project) == {"a": "\n"}


@pytest.mark.sandbox
async def test_long_values_reach_commands_and_functions(athlete, define):
    folder = define("""
        steps:
          - {id: a, run: seq 100000}
          - {id: b, run: "printf %s {{ steps.a.output }} | tail -1"}
          - {id: c, python: "f.py:count", with: {text: "{{ steps.a.output }}"}}
        outputs: {both: {value: "{{ steps.b.output }} {{ steps.c.output }}"}}
    """)
    (folder / "f.py").write_text("def count(text):\n    return len(text.split())")
    assert (await athlete("flow", "run", "test")).out == "100000 100000\n"


async def test_validate_names_a_missing_workflow_and_file(athlete, define):
    define("steps: [{id: a, flow: gone}, {id: b, python: 'lost.py:f'}]")
    ran = await athlete("flow", "validate", "test")
    assert ran.status and "gone" in ran.err and "lost.py" in ran.err


async def test_the_lead_cannot_write_while_a_workflow_runs(serve, chat, model, define, project):
    define("steps: [{id: a, prompt: Wait.}]")
    model.script(write("a"), lambda asked: asked.last)
    model.setbacks = [lambda asked: until(lambda: False)]
    await serve()
    chat.say(1, "/flow test")
    await until(lambda: model.asked)
    chat.say(1, "Write a.")
    await until(lambda: any("A workflow is running" in asked.last for asked in model.asked))
    assert files(project) == {}
