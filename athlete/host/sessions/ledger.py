"""Turns a journal into a Markdown ledger of its tasks. All pure, so the same journal gives the same text."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from athlete.agent.approvals import fenced
from athlete.agent.gate.receipt import MARKS
from athlete.journal import events as e
from athlete.journal import fold
from athlete.journal.state import State
from athlete.journal.task import Task
from athlete.settings.language import say

MARKUP = re.compile(r"[\\`*\[\]<>|~&#$]|(?<![^\W_])_|_(?![^\W_])|^[-+]|(?<=\d)[.)](?= |$)")


@dataclass
class Entry:
    """One task, with the times that it was taken up again."""

    task: Task
    events: list[e.Event] = field(default_factory=list)
    undone: bool = False


def entries(events: Sequence[e.Event]) -> list[Entry]:
    """Split a journal into its tasks, each with its events."""
    state = State()
    found: list[Entry] = []
    owners: dict[int, Entry] = {}  # by the position at which a task began
    early: list[e.Event] = []  # files that came before their request
    before = state.task
    for at in fold.replay(events, state):
        event = events[at]
        if state.task is not before:
            before = state.task
            if not (found and isinstance(event, e.Received) and event.revives):
                found.append(Entry(state.task, early))
                early = []
            found[-1].task = state.task
            owners[at] = found[-1]
        if isinstance(event, e.Undone | e.Redone) and event.position in owners:
            owners[event.position].undone = isinstance(event, e.Undone)
        if not found or (isinstance(event, e.Received) and event.quiet and state.at_rest):
            early.append(event)
        else:
            found[-1].events.append(event)
    return found


def deliverables(tasks: Iterable[Entry]) -> list[str]:
    """Return what the tasks changed or sent, but for what a later one removed."""
    names: set[str] = set()
    for task in (entry.task for entry in tasks if not entry.undone):
        names = (names | task.changed.keys() | task.queued.keys()) - task.removed
    return sorted(names)


@dataclass
class Ledger:
    """Writes one session's tasks as Markdown, without this machine's paths."""

    session: str
    tasks: Sequence[Entry]
    places: Mapping[Path, str]
    """What stands for each of this machine's folders."""

    def markdown(self, level: int = 1) -> str:
        """Return the ledger, under a heading of this level."""
        blocks = [f"{'#' * level} {say('ledger_session', id=self.session)}"]
        for number, entry in enumerate(self.tasks, 1):
            blocks.append(f"{'#' * (level + 1)} {say('ledger_task', number=number, status=_status(entry))}")
            for name, section in self._sections(entry).items():
                if filled := [block for block in section if block]:
                    blocks += [f"{'#' * (level + 2)} {say(f'ledger_{name}')}", *filled]
        return "\n\n".join(blocks) + "\n"

    def _sections(self, entry: Entry) -> dict[str, Iterable[str]]:
        task, events, ended = entry.task, entry.events, entry.task.outcome
        steps = [self._step(step, task.plan.standing(step)) for step in task.plan]
        return {
            "request": self._request(events),
            "plan": ["\n".join(steps)],
            "decisions": self._decisions(events),
            "checks": [self._list(f"{MARKS[each.status]} {each.label}" for each in task.findings)],
            "reviews": self._reviews(events),
            "lessons": [self._list(event.lesson for event in events if isinstance(event, e.Learned))],
            "files": [self._list(sorted(task.changed | task.queued))],
            "outcome": [self._line(ended.reason), self._block(ended.answer)] if ended else [],
        }

    def _step(self, step: e.Step, standing: str) -> str:
        tick = "x" if standing == "completed" else " "
        line = f"- [{tick}] {self._line(f'{step.id}: {step.text}')}"
        if step.worker != e.LEAD:
            line += f" ({self._line(step.worker)})"
        if step.needs:
            line += f" ← {self._line(', '.join(step.needs))}"
        if standing == "failed":
            line += f" {MARKS['failed']}"
        return line

    def _request(self, events: Iterable[e.Event]) -> Iterator[str]:
        for event in events:
            if isinstance(event, e.Received):
                if event.text:
                    yield self._line(event.sent)
                    yield self._block(event.text)
                if event.files:
                    yield say("ledger_attached", files=self._line(", ".join(event.files)))

    def _decisions(self, events: Iterable[e.Event]) -> Iterator[str]:
        for event in events:
            match event:
                case e.Asked(text=text, options=options):
                    yield self._block("\n".join([text, *(f"{n}. {each}" for n, each in enumerate(options, 1))]))
                case e.Answered("", by):
                    yield say("ledger_passed_over", by=self._line(by))
                case e.Answered(text, by, steps):
                    yield f"{say('ledger_answered', by=self._line(by))} {self._line(text)}"
                    if steps:
                        yield say("ledger_chosen", steps=self._line(", ".join(steps)))

    def _reviews(self, events: Iterable[e.Event]) -> Iterator[str]:
        number = 0
        for event in events:
            match event:
                case e.Reviewed(findings):
                    number += 1
                    yield say("ledger_reviewed", number=number, count=len(findings))
                    yield self._list(findings)
                case e.ResultConfirmed(by, snapshot, at):
                    when = f"{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M:%S} UTC"
                    yield say("ledger_confirmed", by=self._line(by), when=when, snapshot=self._line(snapshot))

    def _list(self, items: Iterable[str]) -> str:
        return "\n".join(f"- {self._line(item)}" for item in items)

    def _line(self, text: str) -> str:
        return literal(self._portable(text))

    def _block(self, text: str) -> str:
        return fenced(self._portable(text), "text") if text.strip() else ""

    def _portable(self, text: str) -> str:
        for folder in sorted(self.places, key=lambda each: -len(each.parts)):
            text = re.sub(rf"(?<![\w.]){re.escape(str(folder))}(?![\w-]|\.\w)", self.places[folder], text, flags=re.A)
        return text


def literal(text: str) -> str:
    """Return a text on one line, as Markdown that shows it unchanged."""
    return MARKUP.sub(r"\\\g<0>", "".join(filter(str.isprintable, " ".join(text.split()))))


def _status(entry: Entry) -> str:
    turns = [event for event in entry.events if isinstance(event, e.Asked | e.Answered)]
    unended = "waiting" if turns and isinstance(turns[-1], e.Asked) else "working"
    status = entry.task.outcome.status if entry.task.outcome else unended
    label = say(f"status_{status}")
    return f"{label} ({say('undone')})" if entry.undone else label
