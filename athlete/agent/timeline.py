"""A journal read as a whole: its steps, its tasks, and the file changes that can be taken back. All pure."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from athlete.agent.events import (
    Checked,
    Checkpoint,
    Ended,
    Event,
    Finished,
    FlowStarted,
    JobEnded,
    Looped,
    Received,
    Replied,
    Rewound,
    StepEnded,
    TreeClosed,
    Undone,
)
from athlete.workspace.snapshots import Edit

Editing = Finished | Checked | JobEnded | StepEnded | Looped
"""The events in which a task changes files."""


class Work(Struct):
    """One task's changes."""

    position: int
    request: str
    events: list[Event]
    undone: bool = False


class Net(Struct):
    """The sum of some changes."""

    edits: dict[str, Edit] = {}
    mixed: set[str] = set()
    """Files that someone else changed between two of the changes, or may have, during a job."""

    @property
    def visible(self) -> dict[str, Edit]:
        return {path: edit for path, edit in self.edits.items() if not edit.of_git}


def standing(events: Sequence[Event]) -> list[int]:
    """The positions of the events that no rewind has taken back."""
    positions, at = [], len(events) - 1
    while at >= 0:
        positions.append(at)
        at = (event.to if isinstance(event := events[at], Rewound) else at) - 1
    return positions[::-1]


def steps(events: Sequence[Event]) -> list[int]:
    """Where each step begins. A step is a reply of the model, with all that follows from it."""
    return [at for at in standing(events) if isinstance(events[at], Replied)]


def place_of(events: Sequence[Event], target: str) -> int | None:
    """The position just after a checkpoint of this name, or after the step of this id or number."""
    for at in reversed(range(len(events))):
        if isinstance(event := events[at], Checkpoint) and event.name == target:
            return at + 1
    live = standing(events)
    flows = [event.flow for at in live if isinstance(event := events[at], FlowStarted)]
    named = {target} | {step.id for flow in flows for step in flow.steps if step.checkpoint == target}
    if ended := [at for at in live if isinstance(event := events[at], StepEnded) and event.step in named]:
        after = ended[-1] + 1
        return after + any(isinstance(each, TreeClosed) for each in events[after : after + 1])  # its worktree's end
    starts = [*steps(events), len(events)]
    if not target.isdecimal() or int(target) >= len(starts):
        return None
    begin, end = starts[int(target) - 1] if int(target) else 0, starts[int(target)]
    ends = [at + 1 for at in standing(events) if begin <= at < end and isinstance(events[at], Ended)]
    return ends[0] if ends else end


def fresh_rewind(events: Sequence[Event]) -> int | None:
    """The position of a rewind after which nothing has happened."""
    return len(events) - 1 if events and isinstance(last := events[-1], Rewound) and not last.reverses else None


def status_at(events: Sequence[Event]) -> str:
    """How a session that is put to rest after these events stands."""
    for event in (events[at] for at in reversed(standing(events))):
        if isinstance(event, Ended | Rewound):
            return event.status
        if isinstance(event, Received) and not event.quiet:
            break
    return "stopped"


def works(events: Sequence[Event]) -> list[Work]:
    """The tasks that changed files, oldest first."""
    found: dict[int, Work] = {}
    current = None
    for at in standing(events):
        match event := events[at]:
            case Received(text=text, quiet=False) if not current:
                current = found[at] = Work(at, text, [])
            case Ended() | Rewound():
                current = None
            case Undone(position):
                found[position].undone = True
            case _ if isinstance(event, Editing) and event.edits and found:
                next(reversed(found.values())).events.append(event)
    return [work for work in found.values() if net(work.events).edits]


def net(events: Iterable[Event]) -> Net:
    total = Net()
    for event in events:
        for edit in event.edits if isinstance(event, Editing | Undone | Rewound) else ():
            earlier = total.edits.get(edit.path)
            if earlier and earlier.after == edit.after and isinstance(event, JobEnded | StepEnded):
                continue  # a job or a step also sees what others did while it ran
            if (earlier and earlier.after != edit.before) or isinstance(event, JobEnded):
                total.mixed.add(edit.path)
            total.edits[edit.path] = Edit(edit.path, (earlier or edit).before, edit.after)
    total.edits = {path: edit for path, edit in total.edits.items() if edit.before != edit.after}
    return total
