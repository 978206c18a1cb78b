"""A task's plan: one graph of steps, how each stands, and what is due. All pure."""

import graphlib
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Literal

from msgspec import structs

from athlete.errors import ToolError
from athlete.journal.events import LEAD, Step, StepEnded, StepStarted

Standing = Literal["pending", "running", "merged", "completed", "failed"]
"""`merged` is said to be finished, with its checks still to run."""


def validate(steps: Sequence[Step], others: Iterable[str] = ()) -> None:
    """Raise ToolError if steps share an id, need an unknown step or form a cycle. `others` are further known ids."""
    ids = [step.id for step in steps]
    if len(set(ids)) < len(ids):
        raise ToolError("Two steps have the same id.")
    if unknown := sorted({need for step in steps for need in step.needs}.difference(ids, others)):
        raise ToolError(f"No step has the id {', '.join(unknown)}. `needs` lists the ids of other steps.")
    try:
        graphlib.TopologicalSorter({step.id: step.needs for step in steps}).prepare()
    except graphlib.CycleError as error:
        raise ToolError(f"These steps need each other: {' → '.join(error.args[1])}. Break the cycle.") from None


def _shape(pattern: str) -> tuple[str, str]:
    """What every path that a pattern owns begins with and ends with, each followed by a slash."""
    head, *rest = re.split(r"[*?\[\]]", pattern.removeprefix("./").rstrip("/"))
    last = rest[-1] if rest else head.rpartition("/")[2]
    ending = f"{last}/" if re.search(r"\.[A-Za-z]\w*$", last) and not pattern.endswith("/") else ""
    if rest:
        return head, ending
    if head in (".", ""):
        return "", ending
    return f"{head}/", ending


def overlap(ours: Iterable[str], theirs: Sequence[str]) -> bool:
    """Whether two steps could own the same file. In doubt, they could."""

    def meet(one: tuple[str, str], other: tuple[str, str]) -> bool:
        start, end = one
        other_start, other_end = other
        plain = start.endswith(end)  # so it may be a folder, such as conf.d
        return other_start.startswith(start) and (plain or end.endswith(other_end) or other_end.endswith(end))

    pairs = ((_shape(one), _shape(other)) for one in ours for other in theirs)
    return any(meet(one, other) or meet(other, one) for one, other in pairs)


def owns(step: Step, path: str) -> bool:
    """Whether a step may change a path. One that names no files may change any."""
    patterns = [each.removeprefix("./").rstrip("/") for each in step.files]
    return not patterns or any(
        each in (".", path) or path.startswith(f"{each}/") or fnmatchcase(path, each.replace("**/", "*"))
        for each in patterns
    )


@dataclass
class Plan:
    """The steps of a task, and what is known of each."""

    steps: dict[str, Step] = field(default_factory=dict)
    runs: dict[str, StepStarted] = field(default_factory=dict)
    """The steps that workers are at."""
    ends: dict[str, Standing] = field(default_factory=dict)
    """What the program has found of a step, which counts over what the model says."""
    tried: dict[str, list[str]] = field(default_factory=dict)
    """The workers that each step was given to."""
    dropped: list[str] = field(default_factory=list)

    def __iter__(self) -> Iterator[Step]:
        return iter(self.steps.values())

    def standing(self, step: Step) -> Standing:
        """Return how far a step has come. What the program has found counts over what the model says."""
        if step.id in self.runs:
            return "running"
        if step.id in self.ends or step.worker != LEAD:
            return self.ends.get(step.id, "pending")
        if step.status == "completed":
            return "merged" if step.checks else "completed"
        return "running" if step.status == "in_progress" else "pending"

    def having(self, *standings: Standing) -> list[Step]:
        """Return the steps that stand in one of these ways."""
        return [step for step in self if self.standing(step) in standings]

    def is_ready(self, step: Step) -> bool:
        """Whether all that a step needs is completed."""
        return all(self.standing(self.steps[need]) == "completed" for need in step.needs)

    def startable(self, limit: int, held: bool = False) -> list[Step]:
        """Return the workers' steps to start now, with at most `limit` running at once.

        While a blueprint has the plan `held`, these are only helpers that a call waits for.
        """
        # The lead can mark a step of its own too early, and that must not hold up the steps that it needs.
        busy = [step for step in self.having("running", "merged") if step.id in self.runs or self.is_ready(step)]
        running = [step for step in busy if step.id in self.runs]
        chosen: list[Step] = []
        for step in self.having("pending"):
            if step.worker == LEAD or (held and not step.call) or not self.is_ready(step):
                continue
            if any(overlap(step.files, other.files) or _must_take_turns(step, other) for other in busy + chosen):
                continue
            # Helpers have a limit of their own: the lead waits for them, and teammates may be waiting for the lead.
            alike = [other for other in running + chosen if bool(other.call) == bool(step.call)]
            if len(alike) < limit:
                chosen.append(step)
        return chosen

    @property
    def under_way(self) -> bool:
        """Whether the plan moves on without the lead."""
        return bool(self.runs or self.startable(1) or any(map(self.is_ready, self.having("merged"))))

    @property
    def lead_must_wait(self) -> bool:
        """Whether others are at work, and each step that the lead could take shares files with theirs."""
        running = [self.steps[each] for each in self.runs]
        at_work = [step.files for step in running + self.startable(len(self.steps))]
        own = (step for step in self.having("pending", "running") if step.worker == LEAD and self.is_ready(step))
        return self.under_way and all(any(overlap(step.files, files) for files in at_work) for step in own)

    def groups(self) -> list[list[Step]]:
        """The steps in rounds, each of which could run side by side."""
        rounds: list[list[Step]] = []
        place: dict[str, int] = {}
        for each in graphlib.TopologicalSorter({step.id: step.needs for step in self}).static_order():
            step = self.steps[each]
            at = max((place[need] + 1 for need in step.needs), default=0)
            while at < len(rounds) and any(_clash(step, other) for other in rounds[at]):
                at += 1
            if at == len(rounds):
                rounds.append([])
            rounds[at].append(step)
            place[each] = at
        return rounds

    def rewrite(self, steps: Sequence[Step]) -> None:
        """Take the model's new plan. Steps that tools added stay, and so does what is known of an unchanged step."""
        new = {step.id: step for step in steps}
        texts = {step.text for step in steps}
        for old in self:
            its_own = old.added and self.standing(old) != "failed" and (old.worker != LEAD or old.id not in new)
            if its_own or old.id in self.runs:
                new[old.id] = structs.replace(old, needs=tuple(need for need in old.needs if need in new))
            elif old.id in new:
                sequels = [need for need in old.needs if self.steps[need].added and need not in new[old.id].needs]
                new[old.id] = structs.replace(new[old.id], needs=(*new[old.id].needs, *sequels), added=old.added)
            elif old.text not in texts and self.standing(old) != "completed":
                self.dropped.append(old.text)
            if not self._still_holds(old, new.get(old.id)):
                self.ends.pop(old.id, None)
                self.tried.pop(old.id, None)
            elif old.id in self.ends and new[old.id].checks != old.checks:
                self.ends[old.id] = "merged"  # new checks are run, but the work is not done again
        self.steps = {}
        for step in new.values():
            self.steps[step.id] = structs.replace(step, needs=tuple(need for need in step.needs if need in new))

    def narrow(self, steps: Sequence[Step]) -> None:
        """Keep only these steps, with what is known of them."""
        self.steps = {step.id: step for step in steps}
        self.ends = {each: end for each, end in self.ends.items() if each in self.steps}
        self.tried = {each: names for each, names in self.tried.items() if each in self.steps}

    def _still_holds(self, old: Step, step: Step | None) -> bool:
        """Whether what is known of a step still counts, now that the model has rewritten it."""
        if not step or (step.text, step.worker) != (old.text, old.worker):
            return False
        if self.ends.get(old.id) == "failed":  # writing it as pending, or with other checks, asks for another try
            return step.worker != LEAD and step.status != "pending" and step.checks == old.checks
        return step.worker != LEAD or step.status == "completed"

    def start(self, event: StepStarted) -> None:
        """Record that a worker has begun a step."""
        self.runs[event.step] = event
        self.tried.setdefault(event.step, []).append(event.worker)

    def end(self, event: StepEnded) -> None:
        """Record how a step has ended. One that stood for a call or a workflow's action then leaves the plan."""
        step = self.steps[event.step]
        self.runs.pop(step.id, None)
        match event.standing:
            case "pending" | "stopped":
                self.ends.pop(step.id, None)
            case "merged" if not step.checks:
                self.ends[step.id] = "completed"
            case standing:
                self.ends[step.id] = standing
        if event.standing == "stopped" or ((step.call or step.action) and event.standing != "pending"):
            self.tried.pop(step.id, None)
        if (step.call and event.standing != "pending") or (step.action and event.standing != "stopped"):
            del self.steps[step.id]
            self.ends.pop(step.id, None)
        if step.worker == LEAD and event.standing == "failed":
            del self.ends[step.id]
            self.steps[step.id] = structs.replace(step, status="in_progress")
        if sequel := event.sequel:
            waiting = [other for other in self if step.id in other.needs]
            self.steps |= {other.id: structs.replace(other, needs=(*other.needs, sequel.id)) for other in waiting}
            self.steps[sequel.id] = sequel


def _clash(step: Step, other: Step) -> bool:
    return overlap(step.files, other.files) or step.worker == other.worker == LEAD


def _must_take_turns(step: Step, other: Step) -> bool:
    """Whether two steps cannot run at once, though their files differ.

    One that is held to some files in the workspace itself would have the other's changes put back. And a named worker
    takes one step at a time.
    """
    held = any(each.action and each.action.kind != "agent" and each.action.writes is not None for each in (step, other))
    return held or (step.named and step.worker == other.worker)
