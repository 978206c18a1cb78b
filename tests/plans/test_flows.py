"""Workflows, through the real scheduler."""

import json
import shlex
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from athlete.errors import BadRequest
from athlete.plans.workflows import parsing, templates
from tests.plans.script import files, opening, plan, write
from tests.standins.model import call
from tests.standins.server import until


def by_opening(**scripts):
    """Each request follows the script whose name its first words hold. A script can be one move."""

    def move(asked):
        moves = next(moves for words, moves in scripts.items() if words.replace("_", " ") in opening(asked)[:80])
        chosen = moves[min(asked.step, len(moves) - 1)] if isinstance(moves, list) else moves
        return chosen(asked) if callable(chosen) else chosen

    return move


def in_turn(*answers):
    queue = list(answers)
    return lambda asked: json.dumps(queue.pop(0) if queue[1:] else queue[0])


@pytest.mark.sandbox
async def test_every_kind_of_step_with_typed_values_conditions_and_joins(athlete, model, define):
    folder = define("""
        inputs: {n: {type: integer}, word: {default: "it's $(a b)"}}
        steps:
          - {id: double, python: "tools.py:double", with: {n: "{{ inputs.n }}"}}
          - {id: big, if: steps.double.output.items > 5, run: "printf '[%s]' {{ inputs.word }}"}
          - {id: small, needs: [double], if: steps.double.output.items <= 5, run: "false"}
          - {id: after_small, needs: [small], run: "false"}
          - {id: joined, needs: [big, after_small], join: any, flow: inner, with: {text: "{{ steps.big.output }}"}}
          - {id: colour, ask: "Which colour?", options: [red, blue]}
          - {id: paint, agent: "Paint it {{ steps.colour.output }}.", expect: [a.txt]}
        outputs:
          doubled: {type: integer, value: "{{ steps.double.output.items }}"}
          echo: {value: "{{ steps.joined.output.said }}"}
          painting: {type: file, value: a.txt}
    """)
    (folder / "tools.py").write_text("def double(n):\n    print('noise')\n    return {'items': 2 * n}")
    define(
        """
        inputs: {text: {}}
        steps: [{id: say, prompt: "{{ mode }} {{ inputs.text }}", mode: loud, modes: {loud: Shout, soft: Whisper}}]
        outputs: {said: {value: "{{ steps.say.output }}"}}
    """,
        "inner",
    )
    model.script(
        by_opening(Shout=lambda asked: opening(asked).partition("\n")[0], Paint_it_blue=[write("a.txt"), "Done."])
    )
    assert (await athlete("flow", "run", "test", "n=3")).status == 4
    assert "✓ joined\n▶ colour" in (await athlete("status")).out
    report = (await athlete("answer", "2", "--json")).json
    assert report["outputs"] == {"doubled": 6, "echo": "Shout [it's $(a b)]", "painting": "a.txt"}
    assert (report["completed"], report["steps"]["after_small"], model.asked[0].tools) == (True, "skipped", [])
    assert (await athlete("flow", "run", "test", "n=three")).status == 2


@given(st.text("a '\"$`\\\n;*(){}#!", max_size=8), st.sampled_from(["%s", "'%s'", '"%s"', '"\'"%s', "\\'%s", "'\\'%s"]))
def test_a_value_in_a_command_stays_one_argument(text, quoting):
    command = templates.command(
        "# it's a comment\nprintf '[%s]' " + quoting % "{{ inputs.x }}", {"inputs": {"x": text}}
    )
    before = shlex.split(quoting % "@")[0].removesuffix("@")
    assert subprocess.run(["bash", "-c", command], capture_output=True, text=True).stdout == f"[{before}{text}]"


@pytest.mark.parametrize(
    ("answers", "status"), [(["{", '```json\n{"n": 1}\n```'], "done"), (['{"n": "x"}'], "not_done")]
)
async def test_an_output_gets_one_round_to_meet_its_schema(run, model, define, answers, status):
    define("steps: [{id: a, prompt: Count., schema: {type: object, properties: {n: {type: integer}}}}]")
    assert ((await run(*answers, text="/flow test")).row.status, len(model.asked)) == (status, 2)


@pytest.mark.parametrize(
    ("second", "fault"),
    [
        ("run: x\n    needs: [z]", "f:6: b: unknown step z"),
        ("run: x {{ steps.c.output }}", "f:5: b: dangling reference steps.c"),
        ("prompt: x\n    if: inputs.y", "f:6: b: dangling reference inputs.y"),
        ("run: x\n    needs: [c]", "f:4: b cannot be reached"),
        ("run: x\n    repeat: [{while: 'true', from: a}]", "f:6: b: unbounded loop"),
        ("run: x\n    repeat: [{while: 'true', from: c, max: 2}]", "f:6: b: the loop starts at c"),
        ("run: x\n    neds: [a]", "f:6: Object contains unknown field `neds`"),
        ("run: x\n    ask: y", "f:4: b: a step needs exactly one"),
        ("prompt: '{{ oops'", "f:5: b: unexpected end of template"),
        ("run: x: y", "f:5: mapping values"),
    ],
)
def test_validation_names_the_line(second, fault):
    with pytest.raises(BadRequest) as error:
        parsing.parse(f"steps:\n  - id: a\n    run: x\n  - id: b\n    {second}\n  - id: c\n    run: x\n", "f")
    assert fault in str(error.value)


LOOP = """
    steps:
      - {id: first, run: echo first >> log, checkpoint: start}
      - {id: work, run: echo work >> log}
      - id: judge
        prompt: Enough?
        repeat: [{from: work, while: steps.judge.output != "yes", max: 3}]
      - {id: last, run: echo last >> log}
"""


@pytest.mark.sandbox
async def test_a_run_killed_in_a_loop_repeats_no_finished_step(start, athlete, model, define, project):
    define(LOOP)
    model.setbacks = ["no", lambda asked: until(lambda: False), "no", "yes"]
    running = await start("flow", "run", "test")
    await until(lambda: len(model.asked) == 2)
    await running.end()
    assert ((await athlete("resume")).status, files(project)["log"].split()) == (0, ["first", *["work"] * 3, "last"])


@pytest.mark.sandbox
async def test_a_loop_ends_at_its_bound(run, define, project):
    define(LOOP)
    outcome = (await run("no", text="/flow test")).state.task.outcome
    assert (outcome.status, "after 3 repeats" in outcome.reason, files(project)["log"].count("work")) == (
        "not_done",
        True,
        4,
    )


@pytest.mark.sandbox
async def test_after_a_rewind_only_later_steps_run_and_a_changed_file_must_fit(athlete, model, define, project):
    define(LOOP)
    model.script("yes")
    await athlete("flow", "run", "test")
    await athlete("rewind", "judge")
    assert files(project)["log"].split() == ["first", "work"]
    define(LOOP.replace("echo work", "echo labour"))
    refused = await athlete("resume")
    assert (refused.status, "no longer fits what has run: work." in refused.err) == (2, True)
    await athlete("rewind", "start")
    assert ((await athlete("resume")).status, files(project)["log"].split()) == (0, ["first", "labour", "last"])


@pytest.mark.sandbox
async def test_a_workflow_of_commands_needs_no_model_and_a_failed_step_can_be_tried_again(athlete, define, project):
    define("steps: [{id: a, run: echo a >> log}, {id: b, run: cat missing}]")
    failed = await athlete("flow", "run", "test")
    assert (failed.status, failed.out.startswith("Not done: b: cat: missing")) == (3, True)
    (project / "missing").write_text("found")
    assert ((await athlete("resume")).out, files(project)["log"]) == ("found\n", "a\n")


async def test_the_lead_can_start_one(use, model):
    model.setbacks = [call("run_flow", name="summarize", inputs={"text": "A long text.", "length": "line"}), "Short."]
    assert (await use(None), "in one sentence" in opening(model.asked[1])) == ("Short.", True)


async def test_translate_goes_round_until_it_is_aligned(run, model):
    verdicts = in_turn({"aligned": False, "gaps": ["a lost figure"]}, {"aligned": True, "gaps": []})
    session = await run(
        by_opening(Translate="见 a.pdf", Compare=verdicts), text='/flow translate text="See a.pdf" to=中文'
    )
    assert (session.state.task.outcome.answer, "a lost figure" in opening(model.asked[2])) == ("见 a.pdf", True)
    assert session.row.status == "done"


async def test_codereview_can_only_read(run, model, project):
    session = await run(by_opening(Review=[write("a"), "A bug."], Check="It holds."), text="/flow codereview")
    assert (session.state.task.outcome.answer, files(project)) == ("It holds.", {})


async def test_docwrite_from_a_chat_sends_its_document(serve, chat, model):
    writing = [call("write_docx", path="d.docx", content="# Bees"), "Written."]
    model.script(by_opening(Outline="1. Bees", Write=writing, Read='{"faults": []}'))
    await serve()
    chat.say(1, "/flow")
    await chat.sees("council: ")
    chat.say(1, "/flow docwrite topic=bees path=d.docx")
    await chat.sees("✓ d.docx opens")
    assert list(chat.files) == ["d.docx"]


async def test_council_seats_answer_apart_and_then_read_each_other(run, model):
    synthesis = {"agreement": ["a"], "disputes": ["b"], "open_questions": [], "steps": ["c"]}
    seats = by_opening(
        Answer=lambda asked: f"view of {asked.body['model']}", Say="Still.", Sum_up=json.dumps(synthesis)
    )
    session = await run(seats, text="""/flow council question=Why? models='["x", "y"]'""")
    assert (session.state.task.outputs, ["view of" in opening(asked) for asked in model.asked[:4]]) == (
        synthesis,
        [False] * 3 + [True],
    )
    assert all(f"view of {name}" in opening(model.asked[3]) for name in ("x", "y", "test-model"))


@pytest.mark.sandbox
async def test_project_holds_each_phase_and_goes_back_from_test_and_review(run, model, project):
    tries = iter([("old.sh", "exit 0"), ("t.sh", "exit 0"), ("t.sh", "exit 0 # anew")])
    early = [write("early.py"), call("run_shell", command="touch sneaky.py")]
    script = by_opening(
        Write_SPEC=[early, write("SPEC.md"), "Specified."],
        Write_PLAN=[write("PLAN.md"), '{"test": "sh t.sh"}'],
        Write_the_code=[lambda asked: [write(*next(tries)), write("SPEC.md", "bent")], "Coded."],
        Review=in_turn({"verdict": "redesign", "findings": ["a wrong design"]}, {"verdict": "pass", "findings": []}),
        Write_DELIVERABLES=[[write("DELIVERABLES.md"), write("KNOWLEDGE.md")], "Built."],
    )
    session = await run(script, text="/flow project goal=anything")
    assert ("may not write early.py" in model.asked[1].results[0], "Undone" in model.asked[1].results[1]) == (
        True,
        True,
    )
    assert (session.row.status, files(project)["SPEC.md"], "Exit status: 0" in files(project)["TEST_REPORT.md"]) == (
        "done",
        "x",
        True,
    )
    assert sorted(files(project)) == ["DELIVERABLES.md", "KNOWLEDGE.md", "PLAN.md", "SPEC.md", "TEST_REPORT.md", "t.sh"]
    assert all(any(words in opening(asked) for asked in model.asked) for words in ("It failed with", "a wrong design"))


async def test_flow_new_drafts_validates_and_has_a_second_call_review(athlete, model):
    good = "```yaml\nsteps: [{id: a, prompt: Greet.}]\n```"
    model.setbacks = ["steps: [{id: a, needs: [z], prompt: x}]", good, '{"aligned": true, "gaps": []}']
    assert (await athlete("flow", "new", "greet", "--spec", "Greets people.")).status == 0
    assert ("unknown step z" in model.asked[1].last, "Greets people." in model.asked[2].last) == (True, True)
    assert (await athlete("flow", "run", "greet")).out == "Okay!\n"
    await athlete("flow", "new", "blank")
    assert {"greet", "blank"} <= (await athlete("flow", "list", "--json")).json.keys()
    assert (await athlete("flow", "validate", "blank")).status == 0


OWN = {"id": "1", "text": "Work", "status": "completed"}


async def test_standard_rigor_needs_a_plan_and_findings_cannot_be_dropped(athlete, model, project):
    settled = plan(OWN, {"id": "finding-1-1", "text": "Typo", "status": "completed"})
    lead = [write("a"), plan(OWN), write("a"), "Done.", plan(OWN), "Done.", [write("a", "mended"), settled], "Mended."]
    model.script(by_opening(Review=in_turn({"findings": ["A typo in a."]}, {"findings": []}), Go=lead))
    ended = await athlete("run", "Go.", "--rigor", "standard")
    assert (ended.status, ended.out, ended.err.count("Reviewed by"), files(project)) == (
        0,
        "Mended.\n",
        2,
        {"a": "mended"},
    )
    assert ("needs a plan" in model.asked[1].last, "write_file" in model.asked[4].tools) == (True, False)


async def test_complex_rigor_needs_a_persons_word_for_the_files_as_they_are(athlete, model, project):
    model.script(by_opening(Review='{"findings": []}', Go=[plan(OWN), write("a"), "I confirm this. /approve"]))
    assert (await athlete("run", "Go.", "--rigor", "complex")).status == 4
    (project / "a").write_text("changed since")
    assert (await athlete("approve")).status == 4
    confirmed = await athlete("approve", USER="mei")
    assert (confirmed.status, "confirmed by terminal:mei on" in confirmed.err) == (0, True)


@pytest.mark.sandbox
@pytest.mark.parametrize(("line", "status"), [("touch stray; exit 3", 3), ("echo '[exit status 1]'", 0)])
async def test_a_command_step_ends_by_its_exit_status_whatever_it_prints(define, athlete, line, status):
    define(f"steps:\n- {{id: a, run: {json.dumps(line)}, writes: [out.txt]}}")
    assert (await athlete("flow", "run", "test")).status == status
