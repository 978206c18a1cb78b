"""The Python API, and the examples of its page."""

import asyncio
import functools
import re
import signal
import sys
import tempfile
from pathlib import Path

import pytest

import athlete as package
from athlete import Athlete, AthleteError, Check
from tests.plans.script import cast, plan, step, write
from tests.standins.model import call
from tests.standins.server import until

MANUALS = {
    "today": Path(__file__).parents[1] / "docs/guides/python.md",
    "0.1.0": Path(__file__).parent / "released/python.md",
}
PLAYS = [
    ([write("summary.md"), "Summed up."], "Summed up.\n"),
    (
        [
            call("price", item="tea", count=4),
            lambda asked: call("save_quote", path="quote.txt", total=float(asked.last)),
            "Quoted.",
        ],
        "done ('quote.txt',)\n",
    ),
    (
        [call("ask_user", question="Which colour?"), lambda asked: "Banana." if "yellow" in asked.last else "?"],
        "asked: Which colour?\nended: done\nBanana.\n",
    ),
    ([], "{'words': 3}\n"),
]


async def python(code, folder):
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", code, cwd=folder, stdout=-1, stderr=-1)
    return tuple(each.decode() for each in await process.communicate())


@pytest.mark.process
@pytest.mark.parametrize("manual", MANUALS)
@pytest.mark.parametrize("number", range(len(PLAYS)))
async def test_each_example_runs_and_prints_only_its_own_words(manual, number, model, project):
    examples = re.findall(r"```python\n(.*?)```", MANUALS[manual].read_text(), re.S)
    code, play = list(zip(examples, PLAYS, strict=True))[number]
    (project / "notes.txt").write_text("Notes.")
    model.script(*play[0])
    assert await python(code, project) == (play[1], "")


async def test_importing_the_package_loads_nothing_else(project):
    code = "import sys, athlete; print([name for name in sys.modules if name.startswith('athlete')])"
    assert await python(code, project) == ("['athlete']\n", "")
    assert all(hasattr(package, name) for name in package.__all__)


async def test_in_memory_a_team_leaves_only_its_work(model, project, home, tmp_path, monkeypatch):
    (temp := tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temp))
    model.script(cast([plan(step("a"), step("b")), "Done."]))
    handler = signal.getsignal(signal.SIGINT)
    async with Athlete(project, in_memory=True) as agent:
        assert (await agent.run("Split it.", expect="a")).done
        assert signal.getsignal(signal.SIGINT) is handler
    assert {*home.rglob("*"), *temp.iterdir()} == {project, project / "a", project / "b"}


async def test_settings_are_keywords_and_the_command_line_can_go_on(model, project, athlete):
    async def send(to: str) -> str:
        """Send it."""

    model.script(call("send", to="Ann"), "Not sent.")
    async with Athlete(project, model="other", protect=["a b", "c"], mineru_enable_table=False) as agent:
        agent.add_tool(send, effect="outside", risky=True)
        result = await agent.run("Send it.")
        assert (result.status, model.asked[0].body["model"]) == ("waiting", "other")
        assert (await athlete("reject")).out == "Not sent.\n"
        assert (await agent.status(result.session)).done


async def test_cancelling_stops_the_task(model, project):
    model.script(lambda asked: asyncio.Event().wait())
    seen = []
    async with Athlete(project, on_event=lambda session, event: seen.append(session)) as agent:
        running = asyncio.create_task(agent.run("Wait."))
        await until(lambda: model.asked)
        running.cancel()
        await asyncio.wait([running])
        assert (await agent.status(seen[0])).status == "stopped"


async def test_mistakes_are_refused_before_any_model_call(model, project):
    def untyped(a):
        """Has no types."""

    def read_file(path: str):
        """Is taken."""

    def opaque(lock: asyncio.Lock):
        """Is no JSON."""

    tools = ({"tools": [each]} for each in (untyped, read_file, opaque, lambda: 1, functools.partial(read_file)))
    for options in ({"modle": "x"}, {"parallel": 0}, {"on_event": asyncio.sleep}, *tools):
        with pytest.raises(AthleteError):
            Athlete(project, **options)
    async with Athlete(project, in_memory=True) as agent:
        for options in ({"files": ["gone"]}, {"checks": [" "]}, {"session": "0"}, {"session": ""}, {"files": "~$gone"}):
            with pytest.raises(AthleteError):
                await agent.run("Go.", **options)
    with pytest.raises(AthleteError, match="async with"):
        await agent.run("Go.")
    with pytest.raises(AthleteError, match="async code"):
        package.run("Go.", project=project)
    assert not model.asked


@pytest.mark.sandbox
async def test_in_memory_a_worker_can_run_commands_in_its_worktree(model, project):
    model.script(cast([plan(step("a")), "Done."], a=[call("run_shell", command="echo hi > a"), "Made a."]))
    async with Athlete(project, in_memory=True) as agent:
        assert (await agent.run("Split it.", checks=["grep hi a"])).done


@pytest.mark.parametrize("value", ["42", " null ", "", None, 7, True, ["a", {"中": None}], "x" * 100_000], ids=range(8))
async def test_a_function_step_gives_exactly_what_it_returns(value, model, project):
    def give() -> object:
        """Give it."""
        return value

    (project / "f.yaml").write_text(
        "steps: [{id: a, python: give}]\noutputs: {all: {type: list, value: '{{ [steps.a.output] }}'}}"
    )
    async with Athlete(project, tools=[give], in_memory=True) as agent:
        assert (await agent.run_flow("f.yaml")).outputs == {"all": [value]}
        with pytest.raises(AthleteError, match="nope"):
            await agent.run_flow("nope")


async def test_a_task_or_an_answer_that_looks_like_a_command_stays_text(model, project):
    model.script(call("ask_user", question="Which folder?"), lambda asked: asked.last)
    async with Athlete(project, in_memory=True) as agent:
        asked = await agent.run("/new is the route to document")
        assert asked.question
        assert "/srv" in (await agent.answer(asked.session, "/srv")).answer


async def test_a_lone_path_a_lone_check_and_an_options_number_are_understood(model, project):
    (project / "~$a.txt").write_text("A.")
    model.script(call("ask_user", question="Which?", options=["tea", "milk"]), lambda asked: asked.last)
    async with Athlete(project, in_memory=True) as agent:
        asked = await agent.run("Go.", files=Path("~$a.txt"), checks=Check(file="~$a.txt"))
        result = await agent.answer(asked.session, 2)
        assert result.done and "milk" in result.answer


async def test_a_plain_task_in_chinese_loads_no_heavy_library(model, project):
    (project / "a.txt").write_text("你好")
    model.script(call("read_file", path="a.txt"), "好。")
    heavy = {"mcp", "playwright", "jinja2", "jsonschema", "PIL", "lxml", "numpy"}
    code = f"import athlete, sys; print(athlete.run('读 a.txt').status, {heavy} & sys.modules.keys())"
    assert await python(code, project) == ("done set()\n", "")


@pytest.mark.parametrize("answer", ["yes", "no"])
async def test_a_risky_tool_that_only_reads_waits_for_approval(model, project, answer):
    looked = []

    def salary(name: str) -> int:
        """Look a salary up."""
        looked.append(name)
        return 1

    model.script([call("salary", name="Ann"), call("list_files")], "Done.")
    async with Athlete(project) as agent:
        agent.add_tool(salary, effect="read", risky=True)
        waiting = await agent.run("Look it up.")
        assert (waiting.status, "Ann" in waiting.question.text, looked) == ("waiting", True, [])
        assert ((await agent.answer(waiting.session, answer)).done, looked) == (
            True,
            ["Ann"] if answer == "yes" else [],
        )


async def test_a_writers_path_argument_is_held_to_the_workspace(model, project, home):
    def note(path: str) -> str:
        """Write a note."""
        return str(Path(path).write_text("x"))

    model.script(call("note", path=str(home / "elsewhere")), lambda asked: asked.last)
    async with Athlete(project, tools=[note]) as agent:
        assert "outside the workspace" in (await agent.run("Go.")).answer
    assert not (home / "elsewhere").exists()
