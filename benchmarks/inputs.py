"""Seeded inputs of any size."""

import datetime
import random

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
