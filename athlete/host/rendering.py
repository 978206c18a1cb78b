"""Turns a session's events into what its user gets."""

from pathlib import Path

from athlete.host.channel import File, Outbound, Text
from athlete.journal.events import (
    Asked,
    CheckEditedFiles,
    Ended,
    Event,
    FileQueued,
    Finished,
    JobEnded,
    Paused,
    Received,
    Redone,
    Rewound,
    StepEnded,
    Undone,
)
from athlete.settings.language import say


def messages(event: Event) -> list[Outbound]:
    match event:
        case Received(files=files, problems=problems, quiet=quiet):
            arrived = [say("file_arrived", name=Path(file).name) for file in files if quiet]
            return [Text("", "\n".join([*problems, *arrived]))] if problems or arrived else []
        case FileQueued(path, _, copy, caption):
            return [File(Path(path).name, copy, caption)]
        case Paused(answer, receipt) if answer or receipt:
            return [Text(answer, receipt, final=True)]
        case Undone(report=report) | Redone(report=report) | Rewound(report=report):
            return [Text("", report)]
        case Finished() | CheckEditedFiles() | JobEnded() | StepEnded() if event.notices:
            return [Text("", "\n".join(event.notices))]
        case Asked():
            return [question(event)]
        case Ended():
            return [outcome(event)]
        case _:
            return []


def name_of(asked: Asked) -> str:
    """Tells it from the same question asked at another time."""
    return f"{asked.key} {asked.at}"


def question(asked: Asked) -> Text:
    listed = "".join(f"\n{number}. {option}" for number, option in enumerate(asked.options, 1))
    return Text(f"{asked.text}\n{listed}".strip(), final=True, options=asked.options, question=name_of(asked))


def outcome(ended: Ended) -> Text:
    match ended.status:
        case "done":
            return Text(ended.answer, ended.receipt, final=True)
        case "not_done":
            return Text(f"{say('not_done', reason=ended.reason)}\n\n{ended.answer}".strip(), ended.receipt, final=True)
        case "stopped":
            return Text(ended.reason or say("stopped"), ended.receipt, final=True)
        case "failed":
            return Text("", f"{ended.reason}\n{ended.receipt}".strip(), final=True)
