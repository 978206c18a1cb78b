"""A task: all that is known of one request, from its arrival to its outcome."""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from athlete.agent.events import Check, Ended, Finding, Step
from athlete.models.base import Usage

PATIENCE = 3  # rounds that the model gets, after a failed verdict, to fail less
REMEMBERED = 100  # calls among which a repeat is noticed


@dataclass
class Task:
    words: list[str] = field(default_factory=list)
    """The request and all that the user added, as the model was told it."""
    checks: dict[Check, None] = field(default_factory=dict)
    plan: tuple[Step, ...] = ()
    dropped: list[str] = field(default_factory=list)
    """Unfinished steps that the model took out of the plan."""
    attached: set[str] = field(default_factory=set)
    changed: dict[str, None] = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)
    queued: dict[str, str] = field(default_factory=dict)
    withdrawn: dict[str, str] = field(default_factory=dict)
    answers: dict[str, str] = field(default_factory=dict)
    first_write: float = 0
    unsure: bool = False
    """A call was cut short, so more may have changed than is known."""
    interrupted: Counter[tuple[str, str]] = field(default_factory=Counter)
    calls: int = 0
    usage: Usage = field(default_factory=Usage)
    recent: deque[int] = field(default_factory=lambda: deque(maxlen=REMEMBERED))
    repeats: Counter[int] = field(default_factory=Counter)
    """How often each call has come again with the same result, since the last one that was new."""
    answer: str = ""
    findings: tuple[Finding, ...] = ()
    fewest_failures: int | None = None
    stalls: int = 0
    outcome: Ended | None = None

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "failed"]

    def note_changes(self, changed: Iterable[str], removed: Iterable[str]) -> None:
        for path in changed:
            self.changed[path] = None
            self.removed.discard(path)
        for path in removed:
            self.changed.pop(path, None)
            self.removed.add(path)

    def note_result(self, fingerprint: int) -> None:
        if fingerprint in self.recent:
            self.repeats[fingerprint] += 1
        else:
            self.recent.append(fingerprint)
            self.repeats.clear()

    def replan(self, steps: tuple[Step, ...]) -> None:
        kept = {each for step in steps for each in (step.id, step.text)}
        self.dropped += [s.text for s in self.plan if s.status != "completed" and not {s.id, s.text} & kept]
        self.plan = steps

    def weigh(self, findings: tuple[Finding, ...]) -> bool:
        """Take in a verdict. True if the model should try again."""
        self.findings = findings
        failures = len(self.failures)
        if self.fewest_failures is None or failures < self.fewest_failures:
            self.fewest_failures, self.stalls = failures or None, 0
        else:
            self.stalls += 1
        return bool(failures) and self.stalls < PATIENCE

    def take_up(self, dormant: "Task") -> None:
        self.words = dormant.words + self.words
        self.checks = dormant.checks | self.checks
        self.changed = dormant.changed | self.changed
        self.queued = dormant.queued | self.queued
        self.removed |= dormant.removed
        self.unsure |= dormant.unsure
        self.plan = dormant.plan
