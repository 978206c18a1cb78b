"""On random graphs: no step starts early, no two that overlap run together, and each merges once."""

import asyncio
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from athlete.journal import events as e
from athlete.journal.plan import Plan, overlap, owns
from athlete.plans.workers import Worker, choose
from tests.host.test_crashes import PowerCut, serving
from tests.plans.script import cast, files, plan, step
from tests.standins.model import call
from tests.standins.server import until

PATTERNS = [
    "a",
    "a/",
    "./a/b.py",
    "a/*.py",
    "a/*.md",
    "*.py",
    "**/*.md",
    "ab",
    "c/d.md",
    "c",
    "a/b*",
    ".",
    "v1.2/",
    "v*/*.py",
]
PATHS = ["a/b.py", "a/c.md", "a/x/y.py", "ab/z", "c/d.md", "e.py", "f.md", "v1.2/g.py"]


def graph(chance, size, pool):
    return [
        step(f"s{n}", *(f"s{m}" for m in range(n) if chance.random() < 0.3), files=chance.sample(pool, 1))
        for n in range(size)
    ]


def test_two_steps_that_own_one_file_always_overlap():
    for one in PATTERNS:
        for other in PATTERNS:
            shared = any(all(owns(e.Step("", "", files=(each,)), path) for each in (one, other)) for path in PATHS)
            assert overlap([one], [other]) or not shared, (one, other)
    assert not any(overlap([one], [other]) for one, other in [("a", "ab"), ("a/*.py", "a/*.md"), ("a/b.py", "a/c.py")])


@given(st.randoms(use_true_random=False), st.integers(1, 12), st.integers(1, 4))
def test_the_plan_starts_each_step_once_in_order_and_apart(chance, size, limit):
    steps = [e.Step(**each | {"files": tuple(each["files"])}) for each in graph(chance, size, PATTERNS)]
    board, ended = Plan({each.id: each for each in steps}), {}
    while board.under_way:
        for each in board.startable(limit):
            assert all(ended.get(need) == "merged" for need in each.needs) and each.id not in ended
            assert not any(overlap(each.files, board.steps[other].files) for other in board.runs)
            board.start(e.StepStarted(each.id, "w", "", ""))
        assert len(board.runs) <= limit
        ended[name := chance.choice(sorted(board.runs))] = chance.choice(["merged"] * 5 + ["failed"])
        board.end(e.StepEnded(name, ended[name]))
    assert all(each.id in ended or any(ended.get(need) != "merged" for need in each.needs) for each in steps)


def test_steps_go_by_load_then_fit_then_priority():
    workers = {
        "low": Worker(),
        "high": Worker(priority=2),
        "docs": Worker(fits=("*.md",)),
        "apart": Worker(pooled=False),
    }
    shapes = [("a.md", 5), ("b.py", 1), ("c.md", 3), ("d.md", 1)]
    board = Plan({name: e.Step(name, "", files=(name,), worker="teammate", weight=weight) for name, weight in shapes})
    for each in board:
        board.start(e.StepStarted(each.id, choose(each, board, workers), "", ""))
    assert [run.worker for run in board.runs.values()] == ["docs", "high", "low", "high"]


@pytest.mark.parametrize("seed", range(3))
async def test_each_step_merges_once_across_crashes(telegram, model, project, seed):
    """Each step adds its name to a file that it shares with others, so a lost or doubled merge shows there."""
    chance = random.Random(seed)
    steps = graph(chance, 6, ["f0", "f1", "f2"])
    for name in ("f0", "f1", "f2"):
        (project / name).write_text("end\n")

    def script(each):
        def append(asked):
            assert all(need in "".join(files(project).values()) for need in each["needs"])
            return call("edit_file", path=each["files"][0], old_string="end", new_string=f"{each['id']}\nend")

        def confirm(asked):
            return call("read_file", path=each["files"][0])

        def again_if_missing(asked):
            if "outcome unknown" in asked.last:
                return confirm(asked)
            return "Done." if each["id"] in asked.last or asked.last.startswith("Wrote") else append(asked)

        return [append, again_if_missing]

    model.script(cast([plan(*steps), "Finished."], **{each["id"]: script(each) for each in steps}))
    telegram.say(1, "Go.")
    while not telegram.shown("Finished."):
        async with serving(
            project, lambda host: PowerCut(host.store, chance.randint(2, 14), chance.random() < 0.5)
        ) as cut:
            await until(lambda cut=cut: cut.happened.is_set() or telegram.shown("Finished."))
            await asyncio.sleep(0.01)
    assert not telegram.shown("Not done")
    assert sorted("".join(files(project).values()).split()) == ["end"] * 3 + [each["id"] for each in steps]
