"""A workflow, and how far a run of it has come. It hands the plan its steps one by one, as they fall due. All pure."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, Literal

from msgspec import Struct, field

from athlete.models.base import Json

Type = Literal["string", "integer", "number", "boolean", "list", "object", "file"]
KINDS = ("agent", "prompt", "run", "python", "flow", "ask", "align")


class Strict(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The base of what is read from a workflow's file. A person wrote that, so an unknown field is an error."""


class Input(Strict, frozen=True):
    """A value that a workflow is given. Without a default, it is required."""

    type: Type = "string"
    description: str = ""
    default: Any = None


class Output(Strict, frozen=True):
    """A value that a workflow gives back, as a template."""

    value: str
    type: Type = "string"


class Repeat(Strict, frozen=True):
    """A loop from the end of a step back to the step `start`, or to itself, at most `max` times."""

    condition: str = field(name="while")
    start: str = field(default="", name="from")
    max: int = 0
    rollback: bool = False


class FlowStep(Strict, frozen=True):
    """One step as its file describes it. Exactly one of the fields in KINDS says what it does."""

    id: str
    agent: str = ""
    prompt: str = ""
    run: str = ""
    python: str = ""
    flow: str = ""
    ask: str = ""
    align: str = ""
    needs: tuple[str, ...] | None = None
    """Without any, it follows the step before it."""
    join: Literal["all", "any"] = "all"
    condition: str = field(default="", name="if")
    given: Json = field(default={}, name="with")
    modes: dict[str, str] = {}
    mode: str = ""
    model: str = ""
    schema: Json = {}
    options: tuple[str, ...] = ()
    writes: tuple[str, ...] | None = None
    expect: tuple[str, ...] = ()
    may_fail: bool = False
    repeat: tuple[Repeat, ...] = ()
    checkpoint: str = ""

    @property
    def kinds(self) -> list[str]:
        return [kind for kind in KINDS if getattr(self, kind)]


class Flow(Strict, frozen=True):
    """A workflow as its file describes it."""

    steps: tuple[FlowStep, ...]
    name: str = ""
    description: str = ""
    inputs: dict[str, Input] = {}
    outputs: dict[str, Output] = {}
    file: str = ""

    def needs(self) -> dict[str, tuple[str, ...]]:
        """Return the ids of the steps that each step waits for."""
        needs = {}
        previous: tuple[str, ...] = ()
        for step in self.steps:
            needs[step.id] = previous if step.needs is None else step.needs
            previous = (step.id,)
        return needs


def reach(edges: dict[str, tuple[str, ...]] | dict[str, list[str]], start: str) -> set[str]:
    """Return `start`, and all that the edges lead to from it."""
    found = {start}
    queue = [start]
    for each in queue:
        fresh = [other for other in edges.get(each, ()) if other not in found]
        queue += fresh
        found.update(fresh)
    return found


class WorkflowRun:
    """How far one run of a workflow has come: which steps have begun or ended, their results, and which are due."""

    def __init__(self, flow: Flow, inputs: Json) -> None:
        self.inputs = inputs
        self.results: dict[str, Json] = {}
        """What later steps can read. In a loop, a result stays until the next one replaces it."""
        self.ended: dict[str, Literal["completed", "skipped", "failed"]] = {}
        self.begun: set[str] = set()
        self.unsettled: dict[str, None] = {}
        """Steps that have ended, while it is not yet decided whether they loop."""
        self.loops: Counter[tuple[str, int]] = Counter()
        self.stopped: dict[str, str] = {}
        """The session of each nested workflow that was stopped, so that it can go on where it was."""
        self.finished = False
        self.adopt(flow)

    def adopt(self, flow: Flow) -> None:
        """Go on with this version of the workflow, and work out anew which steps are due."""
        self.flow = flow
        self.steps = {step.id: step for step in flow.steps}
        self.needs = flow.needs()
        self.followers: dict[str, list[str]] = {each: [] for each in self.steps}
        for each, needs in self.needs.items():
            for need in needs:
                self.followers[need].append(each)
        for gone in self.begun - self.steps.keys():  # a failed step can be taken out of the file
            self.begun.remove(gone)
            self.ended.pop(gone, None)
        for gone in self.results.keys() - self.steps.keys():
            del self.results[gone]
        self.due: dict[str, None] = {}
        self._mark_due(self.steps)

    def begin(self, step: str) -> None:
        self.begun.add(step)
        self.due.pop(step, None)

    def end(self, step: str, how: Literal["completed", "skipped", "failed"], output: Any, error: str = "") -> None:
        """Record a step's result. Its followers may then fall due, unless it has yet to be decided whether it loops."""
        self.begin(step)
        self.stopped.pop(step, None)
        self.results.pop(step, None)  # so that the latest result is the last
        self.results[step] = {"output": output, "ok": how == "completed", "ran": how != "skipped", "error": error}
        self.ended[step] = "completed" if how == "failed" and self.steps[step].may_fail else how
        if self.ended[step] == "completed" and self.steps[step].repeat:
            self.unsettled[step] = None
        else:
            self._mark_due(self.followers[step])

    def fail(self, step: str, error: str) -> None:
        """Record that a step has failed, even if it has `may_fail`: its template or its loop is at fault."""
        self.begin(step)
        self.unsettled.pop(step, None)
        self.ended[step] = "failed"
        self.results[step] = {"output": None, "ok": False, "ran": True, "error": error}

    def settle(self, step: str, loop: int | None) -> None:
        """Record whether a step loops: through its repeat with the number `loop`, or with None not at all."""
        del self.unsettled[step]
        if loop is None:
            self._mark_due(self.followers[step])
            return
        self.loops[step, loop] += 1
        body = self.body(step, loop)
        for inner in [key for key in self.loops if key[0] in body and key[0] != step]:
            del self.loops[inner]
        self._reset(body)

    def body(self, step: str, loop: int) -> set[str]:
        """The steps on the way from a loop's start to its end."""
        return reach(self.followers, self.steps[step].repeat[loop].start or step) & reach(self.needs, step)

    def retry(self, running: Iterable[str]) -> None:
        """Take up a run that has ended: whatever failed, or began and is not in the plan, is due again."""
        self.finished = False
        self.loops.clear()
        self._reset({each for each in self.begun if self.ended.get(each, "failed") == "failed"}.difference(running))

    def is_cut_off(self, step: str) -> bool:
        """Whether every step that it names as a need was skipped."""
        needs = self.steps[step].needs
        return bool(needs) and all(self.ended.get(need) == "skipped" for need in needs or ())

    def _reset(self, steps: set[str]) -> None:
        for each in steps:
            self.ended.pop(each, None)
            self.unsettled.pop(each, None)
            self.due.pop(each, None)
            self.begun.discard(each)
        self._mark_due(sorted(steps))

    def _mark_due(self, candidates: Iterable[str]) -> None:
        """Make each of these steps due if it has not begun, and the steps that it waits for have ended."""
        for each in candidates:
            needs = self.needs[each]
            past = [need for need in needs if need not in self.unsettled and self.ended.get(need, "failed") != "failed"]
            first = self.steps[each].join == "any" and any(self.results[need]["ok"] for need in past)
            if each not in self.begun and (first or len(past) == len(needs)):
                self.due[each] = None
