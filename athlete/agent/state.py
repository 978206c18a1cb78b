"""The fold: all that is known about a session follows from its events, one at a time and without I/O."""

from dataclasses import dataclass, field
from typing import Literal

from athlete.agent import events as e
from athlete.agent import prompt
from athlete.agent.history import History
from athlete.agent.task import Task
from athlete.models.base import Call, Reply, Result, Usage

Due = Literal["think", "act", "judge", "conclude", "wait", "idle", "rest"]
"""`wait` is for a person, `idle` for a job, and `rest` is between tasks."""


@dataclass
class Stats:
    model_calls: int = 0
    tool_calls: int = 0
    usage: Usage = field(default_factory=Usage)
    model_seconds: float = 0
    tool_seconds: float = 0


@dataclass
class State:
    history: History = field(default_factory=History)
    task: Task = field(default_factory=Task)
    """The task under way, or else the last one."""
    dormant: Task = field(default_factory=Task)
    """The last unfinished task before it."""
    started: dict[str, str] = field(default_factory=dict)
    skills: list[str] = field(default_factory=list)
    jobs: dict[str, e.JobStarted] = field(default_factory=dict)
    fates: dict[str, str] = field(default_factory=dict)
    """How each job that has ended did so."""
    question: e.Asked | None = None
    last: Reply = field(default_factory=Reply)
    overflow: e.Overflowed | None = None
    stats: Stats = field(default_factory=Stats)
    crashes: int = 0
    language: str = ""
    stopped_at: float = 0
    allowed: set[str] = field(default_factory=set)
    """The kinds of call that the user has approved for the whole session."""
    _next: Due = "rest"
    _passing: str = ""

    @property
    def pending(self) -> dict[str, Call]:
        return self.history.pending

    @property
    def live_jobs(self) -> list[e.JobStarted]:
        return [job for job in self.jobs.values() if job.id not in self.fates]

    @property
    def due(self) -> Due:
        return "wait" if self.question else "act" if self.pending else self._next

    @property
    def busy(self) -> bool:
        return self.due not in ("wait", "idle", "rest")

    def apply(self, event: e.Event) -> None:
        task, tell = self.task, self.history.tell
        match event:
            case e.Received():
                self._receive(event)
            case e.Replied():
                self._hear(event)
            case e.Started(call, at, snapshot):
                self.started[call], task.first_write = snapshot, task.first_write or at
            case e.Passed(command):
                self._passing = command
            case e.Finished():
                self._finish(event)
            case e.Planned(steps):
                unfinished = {(step.id, step.text) for step in self.dormant.plan if step.status != "completed"}
                if any((step.id, step.text) in unfinished for step in steps):
                    self._revive()
                task.replan(steps)
            case e.SkillOpened(name, instructions):
                self.skills += [] if name in self.skills else [name]
                tell(instructions)
            case e.Queued(path, digest):
                task.queued[path] = digest
            case e.Withdrawn(name, reason):
                task.withdrawn[name] = reason
            case e.Asked():
                self.question = event
            case e.Answered(text) if self.question:
                self._answer(self.question, text)
            case e.JobStarted():
                self.jobs[event.id] = event
            case e.JobEnded():
                self._lose_job(event)
            case e.Paused():
                self._next = "idle"
            case e.Overflowed():
                self.overflow = event
            case e.Shrunk(pointers):
                self.history.shrink(pointers)
            case e.Compacted(opening, kept, usage, seconds):
                self.history.compact(opening, kept)
                self._spend(usage, seconds)
            case e.Crashed():
                self.crashes += 1
            case e.Undone(report=report):
                tell(prompt.note(f"The user undid a task's changes. {report}"))
            case e.Rewound():
                self._halt()
            case e.Judged(findings):
                self._next = "think" if task.weigh(findings) else "conclude"
                tell(prompt.objections(task.failures) if self._next == "think" else "")
            case e.Ended():
                task.outcome, self.question, self._next, self.crashes = event, None, "rest", 0
                self.stopped_at = event.at if event.status == "stopped" else self.stopped_at
                tell(prompt.ending(event))

    def _receive(self, event: e.Received) -> None:
        self.language, words = event.language or self.language, prompt.request(event)
        if self.due in ("judge", "conclude"):
            self.history.tell(prompt.OVERTAKEN)
        self.history.tell(words)
        if self.due == "rest":
            if event.quiet:
                return
            if self.task.outcome and (self.task.outcome.status != "done" or event.revives):
                self.dormant = self.task
            self.task = Task()
        if event.revives:
            self._revive()
        self.task.words.append(words)
        self.task.checks |= dict.fromkeys(event.checks)
        self.task.attached.update(event.files)
        self.task.repeats.clear()
        self.task.stalls, self._next = 0, "think"

    def _hear(self, event: e.Replied) -> None:
        reply, opening = event.reply, self.task.answer if self.last.cut and not self.last.calls else ""
        self.task.answer = "" if reply.calls else opening + reply.text
        self.task.calls += len(reply.calls)
        self._spend(reply.usage, event.seconds)
        self.history.add(reply)
        self.last, self._next = reply, "think" if reply.calls else "judge"

    def _finish(self, event: e.Finished) -> None:
        call, interrupted = self.pending[event.call], event.text == prompt.INTERRUPTED
        self.history.add(Result(event.call, event.text, event.error, event.images))
        self.started.pop(event.call, None)
        self.task.answers.pop(event.call, None)
        self.task.note_edits(event.edits)
        self.task.note_pass(self._passing, event.edits)
        self._passing = ""
        self.task.unsure |= interrupted
        if all(job.server for job in self.live_jobs):  # while a job is awaited, the same call again is polling
            self.task.note_result(hash((call.name, call.arguments, event.text, event.images)))
        if interrupted:
            self.task.interrupted[call.name, call.arguments] += 1
        else:  # progress, unless the model only looks around between two tries of what kills
            self.crashes = max(self.task.interrupted.values(), default=0)
        self.stats.tool_calls += 1
        self.stats.tool_seconds += event.seconds

    def _answer(self, asked: e.Asked, text: str) -> None:
        self.question = None
        self.task.repeats.clear()
        if text or asked.kind:  # whatever does not approve a call refuses it
            self.task.answers[asked.key] = text or e.NO
        if text == e.ALWAYS:
            self.allowed.add(asked.kind)
        if not asked.yes_or_no:
            self.task.words.append(prompt.note(f"You asked: {asked.text}\nThe user answered: {text}"))

    def _lose_job(self, event: e.JobEnded) -> None:
        self.fates[event.id] = event.fate
        self.task.note_edits(event.edits)
        self.task.note_pass(event.passed, event.edits)
        if event.news:
            if self.due in ("judge", "conclude"):
                self.history.tell(prompt.OVERTAKEN)
            self.history.tell(prompt.note(event.news))
            self._next = "rest" if self._next == "rest" else "think"

    def _halt(self) -> None:
        for call in list(self.pending):
            self.apply(e.Finished(call, prompt.NOT_RUN, error=True))
        self.fates |= {job.id: "was stopped" for job in self.live_jobs}
        if self.due != "rest":
            self.task.outcome, self.question, self._next = e.Ended("stopped", at=0), None, "rest"

    def _spend(self, usage: Usage, seconds: float) -> None:
        self.task.usage += usage
        self.stats.usage += usage
        self.stats.model_calls += 1
        self.stats.model_seconds += seconds

    def _revive(self) -> None:
        self.task.take_up(self.dormant)
        self.dormant = Task()
