"""A task: all that is known of one request, from its arrival to its outcome."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import get_args

from athlete.journal.events import (
    Check,
    Ended,
    Event,
    Finding,
    Finished,
    FlowChanged,
    FlowEnded,
    Learned,
    Looped,
    Remembered,
    Reviewed,
    Rewound,
    Rigor,
    Step,
    StepAdded,
    StepEnded,
    StepSkipped,
    TreeClosed,
)
from athlete.journal.plan import Plan
from athlete.journal.workflow import WorkflowRun
from athlete.models.base import Json, Usage
from athlete.workspace.snapshots import Edit, summary

REMEMBERED = 100  # calls among which a repeat is noticed


@dataclass
class Task:
    """What the events have shown of one request: its words, plan, checks, changes and outcome."""

    words: list[str] = field(default_factory=list)
    """The request and all that the user added, as the model was told it."""
    asker: str = ""
    """The user who gave it. Its questions go to them, and its tokens count against them."""
    account: str = ""
    message_id: str = ""
    checks: dict[Check, None] = field(default_factory=dict)
    plan: Plan = field(default_factory=Plan)
    blueprint: tuple[Step, ...] = ()
    chosen: tuple[str, ...] = ()
    decisions: list[tuple[str, str]] = field(default_factory=list)
    """Each question that was answered after the blueprint was approved."""
    commits: bool = False
    flow: WorkflowRun | None = None
    outputs: Json = field(default_factory=dict)
    rigor: Rigor = "simple"
    reviews: list[Reviewed] = field(default_factory=list)
    changed_since_review: bool = False
    patience: int = 0
    trees: dict[str, TreeClosed | None] = field(default_factory=dict)
    """The worktrees of this task, and how each was closed."""
    dropped_checks: list[Check] = field(default_factory=list)
    asked_for_check: bool = False
    attached: set[str] = field(default_factory=set)
    changed: dict[str, None] = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)
    moved: dict[str, str] = field(default_factory=dict)
    """Of the removed files, the new path of each that was only moved."""
    unkept: dict[str, None] = field(default_factory=dict)
    """Files that were changed with no copy to go back to."""
    besides: dict[str, None] = field(default_factory=dict)
    """What it changed that is no ordinary file, such as a folder or a git branch."""
    doubted: dict[str, None] = field(default_factory=dict)
    """What changed during its calls, but perhaps by someone else's hand."""
    cut_short: dict[str, None] = field(default_factory=dict)
    """The files that changed since a call began which a crash cut short. They are checked, whoever made them."""
    held_bytes: int = 0
    """The size of the large files that it deleted, and that are kept for undo."""
    notices: list[str] = field(default_factory=list)
    unwatched: bool = False
    """A call may have changed what no snapshot shows."""
    passed: deque[str] = field(default_factory=lambda: deque(maxlen=REMEMBERED))
    """Commands that have passed since the last change."""
    queued: dict[str, str] = field(default_factory=dict)
    withdrawn: dict[str, str] = field(default_factory=dict)
    answers: dict[str, str] = field(default_factory=dict)
    remembered: list[Remembered | Learned] = field(default_factory=list)
    first_write: float = 0
    unsure: bool = False
    """A call was cut short, so more may have changed than is known."""
    interrupted: Counter[tuple[str, str]] = field(default_factory=Counter)
    calls: int = 0
    rounds: int = 0
    usage: Usage = field(default_factory=Usage)
    recent: deque[int] = field(default_factory=lambda: deque(maxlen=REMEMBERED))
    repeats: Counter[int] = field(default_factory=Counter)
    """How often each call has come again with the same result, since the last one that was new."""
    last_result: Finished | None = None
    last_answer: str = ""
    """What the user last said to an open question."""
    answer: str = ""
    findings: tuple[Finding, ...] = ()
    fewest_failures: int | None = None
    stalls: int = 0
    outcome: Ended | None = None

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "failed"]

    @property
    def tries_again(self) -> bool:
        """Whether the last verdict sends the model back to work."""
        return bool(self.failures) and self.stalls < self.patience

    @property
    def all_checks(self) -> list[Check]:
        """The checks of the request and of the plan, each once."""
        return list(dict.fromkeys([*self.checks, *(check for step in self.plan for check in step.lead_checks)]))

    @property
    def flow_running(self) -> bool:
        """Whether it runs a workflow that has not ended."""
        return bool(self.flow and not self.flow.finished)

    @property
    def may_have_changed(self) -> bool:
        """Whether it changed anything, or might have without a snapshot showing it."""
        return bool(self.changed or self.removed or self.besides or self.unsure or self.unwatched)

    def follow(self, event: Event) -> None:
        """Keep a workflow's progress. Its steps leave the plan as they end, so the plan stays small."""
        if not (flow := self.flow):
            return
        match event:
            case StepAdded(step) if step.id in flow.steps and step.action:
                flow.begin(step.id)
            case StepEnded(step, "merged" | "completed" | "failed" as standing) if step in flow.begun:
                flow.end(step, "failed" if standing == "failed" else "completed", event.output, event.problem)
            case StepEnded(step, "stopped") if step in self.plan.runs and step in flow.steps and flow.steps[step].flow:
                flow.stopped[step] = self.plan.runs[step].session
            case Rewound():
                flow.stopped.clear()
            case StepSkipped(step, problem):
                if problem:
                    flow.fail(step, problem)
                else:
                    flow.end(step, "skipped", None)
            case Looped(step, loop, edits):
                flow.settle(step, loop)
                self.note_edits(edits)
            case FlowChanged(changed):
                flow.adopt(changed)
            case FlowEnded(outputs, answer):
                flow.finished = True
                self.outputs = outputs
                self.answer = answer

    def note_edits(self, edits: Iterable[Edit]) -> None:
        """Add edits, each to a different path, to what the task changed. It uses sets, as there can be 100,000."""
        edits = list(edits)
        own = [edit for edit in edits if not edit.in_doubt]
        work = [edit for edit in own if edit.listed]
        present = [edit.path for edit in work if edit.after]
        gone = {edit.path for edit in work if not edit.after}
        self.changed_since_review |= bool(work)
        for path in self.changed.keys() & gone:
            del self.changed[path]
        self.changed |= dict.fromkeys(present)
        self.removed.difference_update(present)
        self.removed |= gone
        if self.moved:  # a file that is changed after its move counts as changed
            again = set(present)
            self.moved = {old: new for old, new in self.moved.items() if new not in again}
        self.moved |= summary.moves(work)
        self.besides |= dict.fromkeys(summary.besides(own))
        self.doubted |= dict.fromkeys(summary.names([edit for edit in edits if edit.in_doubt]))
        self.unsure |= bool(self.doubted)
        self.unkept |= dict.fromkeys(summary.without_copy(own))
        self.held_bytes += summary.held_bytes(own)

    def note_pass(self, command: str, edits: Sequence[Edit]) -> None:
        """Keep a command that passed.

        A change voids earlier passes, unless it is the output of a command that a check asks for.
        """
        asked_for = any(check.ran and check.ran in command.rpartition("&&")[2] for check in self.all_checks)
        if not asked_for and any(edit.listed for edit in edits):
            self.passed.clear()
        elif command:
            self.passed.append(command)

    def note_result(self, fingerprint: int) -> None:
        """Count a call that came again with the same result. A new one starts all counts afresh."""
        if fingerprint in self.recent:
            self.repeats[fingerprint] += 1
        else:
            self.recent.append(fingerprint)
            self.repeats.clear()

    def replan(self, steps: tuple[Step, ...]) -> None:
        """Replace the plan's steps, and keep the checks that this drops for the receipt."""
        before = self.all_checks
        self.plan.rewrite(steps)
        self.dropped_checks = [check for check in [*self.dropped_checks, *before] if check not in self.all_checks]

    def note_verdict(self, findings: tuple[Finding, ...]) -> None:
        """Take in a verdict, and count the rounds in which the failures have not become fewer."""
        self.findings = findings
        self.asked_for_check |= any(finding.asks_for_check for finding in findings)
        failures = len(self.failures)
        if self.fewest_failures is None or failures < self.fewest_failures:
            self.fewest_failures = failures or None
            self.stalls = 0
        else:
            self.stalls += 1

    def raise_rigor(self, rigor: Rigor) -> None:
        """Raise the rigor, which never falls.

        A workflow's stays: it has its own reviews, and no lead to settle more.
        """
        if not self.flow:
            self.rigor = max(self.rigor, rigor, key=get_args(Rigor).index)

    def take_up(self, dormant: "Task") -> None:
        """Go on with an unfinished task, and with all that its receipt would have had to say."""
        self.dropped_checks = dormant.dropped_checks + self.dropped_checks
        self.withdrawn = dormant.withdrawn | self.withdrawn
        self.remembered = dormant.remembered + self.remembered
        self.moved = dormant.moved | self.moved
        self.unkept = dormant.unkept | self.unkept
        self.besides = dormant.besides | self.besides
        self.doubted = dormant.doubted | self.doubted
        self.cut_short = dormant.cut_short | self.cut_short
        self.held_bytes += dormant.held_bytes
        self.unwatched |= dormant.unwatched
        self.words = dormant.words + self.words
        self.checks = dormant.checks | self.checks
        self.changed = dormant.changed | self.changed
        self.queued = dormant.queued | self.queued
        self.removed |= dormant.removed
        self.unsure |= dormant.unsure
        self.plan = dormant.plan
        self.blueprint = dormant.blueprint
        self.commits |= dormant.commits
        self.flow = dormant.flow
        self.raise_rigor(dormant.rigor)
        self.trees = dormant.trees | self.trees
