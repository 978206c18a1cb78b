"""Seeded inputs of any size."""

import datetime
import random

from athlete.journal import events as e
from athlete.models.base import Call, Reply, Usage
from tests import samples

WORDS = ["revenue", "quarter", "north", "supplier", "margin", "growth", "的", "收入", "季度", "增长", "cost", "plan"]


def sentence(chance, words=14):
    return " ".join(chance.choices(WORDS, k=words)) + "."


def markdown(sections):
    chance = random.Random(sections)
    return "# Report\n\n" + "".join(
        f"## Part {n}\n\n{sentence(chance, 60)}\n\n- {sentence(chance)}\n- {sentence(chance)}\n\n"
        + "| Item | Value |\n|-|-|\n"
        + "".join(f"| {sentence(chance, 2)} | {chance.randrange(9999)} |\n" for _ in range(4))
        + "\n"
        for n in range(sections)
    )


def rows(count):
    chance, day = random.Random(count), datetime.date(2026, 1, 1)
    yield ["Id", "Day", "Shop", "Item", "Units", "Price"]
    for n in range(count):
        when = day + datetime.timedelta(n % 365)
        yield [n, when, chance.choice(WORDS), sentence(chance, 3), chance.randrange(99), chance.randrange(9999) / 100]


def workbook(count):
    return samples.workbook(Sales=rows(count))


def log(file, megabytes):
    chance = random.Random(1)
    block = "".join(f"2026-01-01 INFO {sentence(chance)}\n" for _ in range(12_000)).encode()
    with file.open("wb") as written:
        while written.tell() < megabytes << 20:
            written.write(block)
        written.write(b"the needle\n")


def tree(folder, count):
    for n in range(count):
        (file := folder / f"d{n // 100}" / f"f{n}.py").parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"value = {n}\n" * 20)


def page(count):
    """A form above a table of this many rows."""
    form = "<input aria-label=Name><select aria-label=Size><option>S<option>L</select><button>Add</button>"
    table = "".join("<tr>" + "".join(f"<td>{cell}" for cell in cells) for cells in rows(count))
    return f"<!doctype html><meta charset=utf-8><title>Sales</title>{form}<a href=a.log>Log</a><table>{table}</table>"


def flow(steps):
    return "steps:\n" + "".join(f"  - {{id: s{n}, prompt: Go}}\n" for n in range(steps))


def skill(folder, steps):
    """With a workflow of its own name, and as many files as that has steps."""
    tree(folder, steps)
    (folder / "SKILL.md").write_text(f"---\nname: {folder.name}\ndescription: A sample.\n---\n{markdown(steps)}")
    (folder / f"{folder.name}.flow.yaml").write_text(flow(steps))


def journal(count):
    """Tasks of 100 events, each of which begins with a summary of those before it."""
    for task in range(count // 100):
        yield e.Received(f"Read part {task}.", "now")
        yield e.Compacted(f"Parts up to {task} are read. Read the next.", 0, Usage(1000, 0, 20), 1.5)
        for n in range(48):
            call = Call(f"{task}-{n}", "read_file", f'{{"path": "{n}.txt"}}')
            yield e.Replied(Reply("Reading **on**.", (call,), Usage(1000 + n, 0, 20)), 1.5)
            yield e.Finished(call.id, f"line {n}\n" * 100, seconds=0.1)
        yield e.Replied(Reply("Read.", (), Usage(1000, 0, 20)), 1.5)
        yield e.Ended("done", "Read.")
