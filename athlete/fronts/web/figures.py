"""Lays out the boxes of a plan and the bars of a plot. All pure."""

import graphlib
import math
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from athlete.journal.task import Task

BOX_WIDTH, BOX_HEIGHT, ACROSS, DOWN = 176, 46, 188, 72
LABEL = 22  # narrow characters
MOST_BARS = 60


class Node(NamedTuple):
    """One step's box."""

    text: str
    worker: str
    standing: str
    needs: Sequence[str]


class Graph(NamedTuple):
    """A plan's boxes, the place of each, and the size of the whole."""

    nodes: dict[str, Node]
    places: dict[str, tuple[float, int]]
    width: int
    height: int


def graph(task: Task) -> Graph:
    """Lay out a task's plan or workflow. Each step stands in the row below the last that it needs."""
    nodes = {step.id: Node(step.text, step.worker, task.plan.standing(step), step.needs) for step in task.plan}
    if flow := task.flow:
        nodes = {
            name: Node(
                name,
                step.kinds[0],
                flow.ended.get(name) or ("running" if name in flow.begun else "pending"),
                flow.needs[name],
            )
            for name, step in flow.steps.items()
        }
    nodes = {name: node._replace(needs=[n for n in node.needs if n in nodes]) for name, node in nodes.items()}
    rows: dict[str, int] = {}
    for name in graphlib.TopologicalSorter({name: node.needs for name, node in nodes.items()}).static_order():
        rows[name] = max((rows[need] + 1 for need in nodes[name].needs), default=0)
    if not any(rows.values()):  # a plain list reads downwards
        rows = {name: row for row, name in enumerate(nodes)}
    sizes = Counter(rows.values())
    filled = Counter[int]()
    places = {}
    widest = max(sizes.values(), default=0)
    for name in nodes:
        row = rows[name]
        places[name] = (filled[row] + (widest - sizes[row]) / 2) * ACROSS + 1, row * DOWN + 1
        filled[row] += 1
    return Graph(nodes, places, (widest - 1) * ACROSS + BOX_WIDTH + 2, (len(sizes) - 1) * DOWN + BOX_HEIGHT + 2)


def label(text: str) -> str:
    """Cut a text to what fits a box."""
    text = " ".join(text.split())
    used = 0
    for at, character in enumerate(text):
        used += 2 if unicodedata.east_asian_width(character) in "WF" else 1
        if used > LABEL:
            return text[:at] + "…"
    return text


def bars(values: Sequence[float]) -> list[float]:
    """Return the heights of a plot's bars. Neighbours are added up until there are few enough."""
    size = math.ceil(len(values) / MOST_BARS) or 1
    return [sum(values[at : at + size]) for at in range(0, len(values), size)]
