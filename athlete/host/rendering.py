"""Words an event for a person. `mail` gives what a chat is sent, and `entry` what every other view shows."""

from pathlib import Path
from typing import NamedTuple, assert_never

import msgspec
from msgspec import structs

from athlete.agent.gate.receipt import MARKS
from athlete.agent.prompt import describe
from athlete.agent.session import Session
from athlete.host.channel import File, Outbound, Text, button
from athlete.journal import events as e
from athlete.models.base import Call
from athlete.settings.language import say
from athlete.store.store import Mail

LONGEST_LINE, LONGEST_ERROR = 160, 200

Bookkeeping = (
    e.Started
    | e.CommandSucceeded
    | e.CheckEditedFiles
    | e.Planned
    | e.PlanApproved
    | e.PlanProposed
    | e.StepAdded
    | e.FlowStarted
    | e.FlowChanged
    | e.TreeMade
    | e.Merging
    | e.TreeClosed
    | e.TeammateAdded
    | e.TeammateRemoved
    | e.MessageWritten
    | e.MessageRelayed
    | e.SkillOpened
    | e.InstructionsRead
    | e.ClaimWithdrawn
    | e.Remembered
    | e.Learned
    | e.Recalled
    | e.ResultConfirmed
    | e.Overflowed
    | e.ResultsShortened
    | e.Compacted
    | e.Crashed
    | e.Undoing
)
"""The events that no timeline shows. mypy wants every other one to have its case in `entry`."""


class Entry(NamedTuple):
    """An event as a timeline shows it."""

    kind: str = "note"
    """Who speaks, or how it went: `user`, `model`, `result`, `failed`, `waiting`, `note`, or a task's status."""
    summary: str = ""
    """What `line` is cut from."""
    words: str = ""
    """Plain text."""
    markdown: str = ""
    folds: tuple[tuple[str, str], ...] = ()
    """Each a line, and the text that it opens to."""
    progress: tuple[str, ...] = ()
    """The lines that a terminal prints while the task runs."""
    worker: str = ""
    """The session of a worker that it starts."""

    @property
    def line(self) -> str:
        """The event in one line, as `athlete trace` has it."""
        return _one_line(self.summary)


def entry(event: e.Event) -> Entry:
    """Return how a timeline shows an event. For bookkeeping, that is empty."""
    if isinstance(event, Bookkeeping):
        return Entry()
    match event:
        case e.Received(text=text, files=files, problems=problems):
            words = "\n".join([text, *(f"+ {file}" for file in files), *problems]).strip()
            return Entry("user", f"> {text} {' '.join(files)}", words)
        case e.Replied(reply):
            return _move(reply.text, reply.calls)
        case e.CallRequested(call):
            return _move("", (call,))
        case e.StepAnswered(text=text) | e.FlowEnded(answer=text):
            return _move(text, ())
        case e.Finished(text=text, error=error, notices=notices):
            summary = f"{'!' if error else '='} {text}"
            first_line = text.partition("\n")[0][:LONGEST_ERROR]
            progress = (f"  ! {first_line}",) if error else ()
            folds = ((_one_line(summary), text),)
            return Entry("failed" if error else "result", summary, "\n".join(notices), folds=folds, progress=progress)
        case e.Asked(text=text):
            return Entry("waiting", f"? {text}", markdown=text)
        case e.Answered(text):
            return Entry("user", f"? {text}", text or "…")
        case e.Judged(findings):
            summary = " ".join(f"{MARKS[each.status]} {each.label}" for each in findings)
            failures = tuple((f"✗ {each.label}", each.evidence) for each in findings if each.status == "failed")
            return Entry("failed", summary, folds=failures, progress=tuple(f"  {label}" for label, _ in failures))
        case e.Ended(status, reason=reason, receipt=receipt):
            standing = say(f"status_{status}")
            return Entry(status, f"[{standing}] {reason}", "\n".join(filter(None, (standing, reason, receipt))))
        case e.StepStarted(step, worker, session):
            line = f"▶ {step}: {worker} ({session})"
            return Entry("note", line, f"▶ {step}: {worker}", progress=(_one_line(line),), worker=session)
        case e.StepEnded(step, standing):
            line = _one_line(f"■ {step}: {standing} {event.problem}")
            return Entry("note", line, line, progress=(line,))
        case e.StepSkipped(step, problem):
            return _note(f"■ {step}: {problem or 'skipped'}")
        case e.Looped(step, loop):
            return Entry() if loop is None else _note(f"↻ {step}")
        case e.Reviewed(found):
            return _note(f"{say('reviewed', count=len(found))} {'; '.join(found)}")
        case e.Checkpoint(name=text) | e.Rewound(report=text) | e.JobEnded(fate=text):
            return _note(f"[{type(event).__name__.lower()}] {text}")
        case e.Undone(report=report) | e.Redone(report=report):
            return Entry("note", f"[{type(event).__name__.lower()}] {report}", report)
        case e.JobStarted(command=words) | e.Paused(receipt=words):
            return Entry(words=words)
        case e.FileQueued(path, caption=caption):
            return Entry(words=f"→ {path} {caption}")
        case _:
            assert_never(event)


def mail(session: Session, event: e.Event, owners_chat: str) -> list[Mail]:
    """Return the messages that commit together with an event. A question for the owner goes to `owners_chat`."""
    row = session.row
    asked = event if isinstance(event, e.Asked) else session.state.question
    own = _messages(event)
    for_owner: list[Outbound] = []
    if asked and asked.addressee != session.asker.id and isinstance(event, e.Asked | e.Answered):
        if isinstance(event, e.Asked):
            own = [Text(say("owner_is_asked"), final=True)]
            for_owner = [question(asked)]
        elif event.text:
            for_owner = [Text("", f"{session.asker.id}: {asked.options[0 if event.text == e.YES else -1]}")]
    if row.in_group:
        own = [structs.replace(message, reply_to=session.state.task.message_id) for message in own]
    return [
        *(Mail(row.chat, row.thread, msgspec.json.encode(message)) for message in own),
        *(Mail(owners_chat, "", msgspec.json.encode(message)) for message in for_owner if owners_chat),
    ]


def question(asked: e.Asked) -> Text:
    """Return a question as a message, with its options numbered."""
    listed = "".join(f"\n{number}. {option}" for number, option in enumerate(asked.options, 1))
    return Text(f"{asked.text}\n{listed}".strip(), final=True, options=asked.options, question=_name_of(asked))


def buttons_of(asked: e.Asked) -> list[str]:
    """Return the token of each of a question's options."""
    return [button(_name_of(asked), index) for index in range(len(asked.options))]


def outcome(ended: e.Ended) -> Text:
    """Return a task's end as a message."""
    match ended.status:
        case "done":
            return Text(ended.answer, ended.receipt, final=True)
        case "not_done":
            return Text(f"{say('not_done', reason=ended.reason)}\n\n{ended.answer}".strip(), ended.receipt, final=True)
        case "stopped":
            return Text(ended.reason or say("stopped"), ended.receipt, final=True)
        case "failed":
            return Text("", f"{ended.reason}\n{ended.receipt}".strip(), final=True)


def _messages(event: e.Event) -> list[Outbound]:
    match event:
        case e.Received(files=files, problems=problems, quiet=quiet):
            arrived = [say("file_arrived", name=Path(file).name) for file in files if quiet]
            return [Text("", "\n".join([*problems, *arrived]))] if problems or arrived else []
        case e.FileQueued(path, _, copy, caption):
            return [File(Path(path).name, copy, caption)]
        case e.Paused(answer, receipt) if answer or receipt:
            return [Text(answer, receipt, final=True)]
        case e.Undone(report=report) | e.Redone(report=report) | e.Rewound(report=report):
            return [Text("", report)]
        case e.Finished() | e.CheckEditedFiles() | e.JobEnded() | e.StepEnded() if event.notices:
            return [Text("", "\n".join(event.notices))]
        case e.Asked():
            return [question(event)]
        case e.Ended():
            return [outcome(event)]
        case _:
            return []


def _move(text: str, calls: tuple[Call, ...]) -> Entry:
    described = list(map(describe, calls))
    folds = tuple((line, call.arguments) for line, call in zip(described, calls, strict=True))
    progress = tuple(f"· {line}" for line in described)
    return Entry("model", "; ".join(described) or text or "…", markdown=text, folds=folds, progress=progress)


def _note(text: str) -> Entry:
    return Entry("note", text, _one_line(text))


def _one_line(text: str) -> str:
    return " ".join(text[:400].split())[:LONGEST_LINE]


def _name_of(asked: e.Asked) -> str:
    """Return a name that tells a question from the same one asked at another time."""
    return f"{asked.key} {asked.at}"
