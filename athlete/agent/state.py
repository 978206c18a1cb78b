"""The fold: all that is known about a session follows from its events, one at a time and without I/O."""

from dataclasses import dataclass, field
from typing import Literal

from athlete.agent import prompt
from athlete.agent.events import (
    Answered,
    Asked,
    Check,
    Ended,
    Event,
    Finding,
    Finished,
    Judged,
    Planned,
    Queued,
    Received,
    Replied,
    SkillOpened,
    Started,
    Step,
    Withdrawn,
)
from athlete.models.base import Call, Message, Reply, Result, Said, Usage

Due = Literal["think", "act", "judge", "conclude", "wait", "rest"]
PATIENCE = 3  # rounds that the model gets, after a failed verdict, to fail less


@dataclass
class Task:
    """From a request to its outcome."""

    checks: dict[Check, None] = field(default_factory=dict)
    plan: tuple[Step, ...] = ()
    changed: dict[str, None] = field(default_factory=dict)
    removed: set[str] = field(default_factory=set)
    queued: dict[str, str] = field(default_factory=dict)
    withdrawn: dict[str, str] = field(default_factory=dict)
    dropped: list[str] = field(default_factory=list)
    """Unfinished steps that the model took out of the plan."""
    attached: set[str] = field(default_factory=set)
    first_write: float = 0
    unsure: bool = False
    """A call was cut short, so more may have changed than is known."""
    answers: dict[str, str] = field(default_factory=dict)
    calls: int = 0
    usage: Usage = field(default_factory=Usage)
    answer: str = ""
    findings: tuple[Finding, ...] = ()
    fewest_failures: int | None = None
    stalls: int = 0
    outcome: Ended | None = None

    @property
    def failures(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.status == "failed"]

    def replan(self, steps: tuple[Step, ...]) -> None:
        kept = {each for step in steps for each in (step.id, step.text)}
        self.dropped += [
            step.text for step in self.plan if step.status != "completed" and not {step.id, step.text} & kept
        ]
        self.plan = steps

    def take_up(self, dormant: "Task") -> None:
        self.checks = dormant.checks | self.checks
        self.changed = dormant.changed | self.changed
        self.queued = dormant.queued | self.queued
        self.removed |= dormant.removed
        self.unsure |= dormant.unsure
        self.plan = dormant.plan


@dataclass
class State:
    messages: list[Message] = field(default_factory=list)
    task: Task = field(default_factory=Task)
    """The task under way, or else the last one."""
    dormant: Task = field(default_factory=Task)
    """The last unfinished task before it."""
    pending: dict[str, Call] = field(default_factory=dict)
    started: dict[str, float] = field(default_factory=dict)
    call_ids: set[str] = field(default_factory=set)
    skills: list[str] = field(default_factory=list)
    last: Reply = field(default_factory=Reply)
    language: str = ""
    stopped_at: float = 0
    question: Asked | None = None
    _next: Due = "rest"
    _untold: list[str] = field(default_factory=list)

    @property
    def due(self) -> Due:
        return "wait" if self.question else "act" if self.pending else self._next

    def apply(self, event: Event) -> None:
        match event:
            case Received():
                self._receive(event)
            case Replied(reply):
                self._hear(reply)
            case Started(call, at):
                self.started[call] = at
                self.task.first_write = self.task.first_write or at
            case Finished():
                self._finish(event)
            case Planned(steps):
                unfinished = {(step.id, step.text) for step in self.dormant.plan if step.status != "completed"}
                if any((step.id, step.text) in unfinished for step in steps):
                    self._revive()
                self.task.replan(steps)
            case SkillOpened(name, instructions):
                self.skills += [] if name in self.skills else [name]
                self._tell(instructions)
            case Queued(path, digest):
                self.task.queued[path] = digest
            case Withdrawn(name, reason):
                self.task.withdrawn[name] = reason
            case Asked():
                self.question = event
            case Answered(text) if self.question:
                self.task.answers[self.question.key], self.question = text, None
            case Judged(findings):
                self._weigh(findings)
            case Ended():
                self.task.outcome, self.question, self._next = event, None, "rest"
                self.stopped_at = event.at if event.status == "stopped" else self.stopped_at
                self._tell(prompt.ending(event))

    def _receive(self, event: Received) -> None:
        self.language = event.language or self.language
        if event.quiet and self.due == "rest":
            return self._tell(prompt.request(event))
        if self.due == "rest":
            if self.task.outcome and (self.task.outcome.status != "done" or event.revives):
                self.dormant = self.task
            self.task = Task()
        elif self.due in ("judge", "conclude"):
            self._tell(prompt.OVERTAKEN)
        if event.revives:
            self._revive()
        self.task.checks |= dict.fromkeys(event.checks)
        self.task.attached.update(event.files)
        self.task.stalls, self._next = 0, "think"
        return self._tell(prompt.request(event))

    def _hear(self, reply: Reply) -> None:
        opening = self.task.answer if self.last.cut and not self.last.calls else ""
        self.task.answer = "" if reply.calls else opening + reply.text
        self.task.usage += reply.usage
        self.task.calls += len(reply.calls)
        self.messages.append(reply)
        self.pending = {call.id: call for call in reply.calls}
        self.call_ids.update(self.pending)
        self.last, self._next = reply, "think" if reply.calls else "judge"

    def _finish(self, event: Finished) -> None:
        del self.pending[event.call]
        self.started.pop(event.call, None)
        self.messages.append(Result(event.call, event.text, event.error, event.images))
        self.task.unsure |= event.text == prompt.INTERRUPTED
        self.task.changed |= dict.fromkeys(event.changed)
        self.task.removed.difference_update(event.changed)
        self.task.removed.update(event.removed)
        for path in event.removed:
            self.task.changed.pop(path, None)
        self._tell("")

    def _weigh(self, findings: tuple[Finding, ...]) -> None:
        task = self.task
        task.findings = findings
        failures = task.failures
        if task.fewest_failures is None or len(failures) < task.fewest_failures:
            task.fewest_failures, task.stalls = len(failures) or None, 0
        else:
            task.stalls += 1
        self._next = "think" if failures and task.stalls < PATIENCE else "conclude"
        if self.due == "think":
            self._tell(prompt.objections(failures))

    def _revive(self) -> None:
        self.task.take_up(self.dormant)
        self.dormant = Task()

    def _tell(self, text: str) -> None:
        """Add words for the model. None may come between a call and its result, and no two messages in a row."""
        self._untold += [text] if text else []
        if self._untold and not self.pending:
            if self.messages and isinstance(last := self.messages[-1], Said):
                self._untold.insert(0, last.text)
                self.messages.pop()
            self.messages.append(Said("\n\n".join(self._untold)))
            self._untold.clear()
