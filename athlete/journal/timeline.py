"""A journal read as a whole: its steps, its tasks, and the file changes that can be taken back. All pure."""

from collections.abc import Iterable, Sequence

from msgspec import Struct, structs

from athlete.journal.events import (
    CallRequested,
    CheckEditedFiles,
    Checkpoint,
    Crashed,
    Ended,
    Event,
    Finished,
    FlowStarted,
    JobEnded,
    Looped,
    Received,
    Redone,
    Replied,
    Rewound,
    StepEnded,
    TreeClosed,
    Undoing,
    Undone,
)
from athlete.workspace.snapshots import Edit, git
from athlete.workspace.snapshots.versions import same, unchanged

Editing = Finished | CheckEditedFiles | JobEnded | StepEnded | Looped
"""The events in which a task changes files."""
TakingBack = Undone | Redone | Rewound
"""The events in which the user does."""

LONGEST_TITLE = 60


class Work(Struct):
    """One task's changes."""

    position: int
    request: str
    events: list[Event]
    changed_at: int = 0
    """The position of its last change, or of the redo that brought them back."""
    undone_at: int = 0
    """The position of the undo that has taken it back, if one has."""
    redone: tuple[Edit, ...] = ()
    """The edits of the last redo."""
    asker: str = ""
    """The user who gave the task."""

    @property
    def undone(self) -> bool:
        return bool(self.undone_at)

    @property
    def title(self) -> str:
        """The request, shortened to one line."""
        words = " ".join(self.request[: LONGEST_TITLE * 4].split())
        return f"{words[:LONGEST_TITLE]}…" if len(words) > LONGEST_TITLE else words


class Net(Struct):
    """The sum of some changes."""

    edits: dict[str, Edit] = {}
    mixed: set[str] = set()
    """Files that someone else changed between two of the changes, or may have changed along with one."""

    @property
    def visible(self) -> dict[str, Edit]:
        """The edits that lists and diffs show."""
        return {path: edit for path, edit in self.edits.items() if edit.listed}


def standing(events: Sequence[Event]) -> list[int]:
    """The positions of the events that no rewind has taken back."""
    positions = []
    at = len(events) - 1
    while at >= 0:
        positions.append(at)
        event = events[at]
        if isinstance(event, Rewound):
            at = event.to
        at -= 1
    return positions[::-1]


def steps(events: Sequence[Event]) -> list[int]:
    """Where each step begins. A step is a reply of the model, with all that follows from it."""
    return [at for at in standing(events) if isinstance(events[at], Replied | CallRequested)]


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
        closes_worktree = after < len(events) and isinstance(events[after], TreeClosed)
        return after + 1 if closes_worktree else after
    starts = [*steps(events), len(events)]
    if not target.isdecimal() or int(target) >= len(starts):
        return None
    number = int(target)
    begin = starts[number - 1] if number else 0
    end = starts[number]
    ends = [at + 1 for at in live if begin <= at < end and isinstance(events[at], Ended)]
    return ends[0] if ends else end


def fresh_rewind(events: Sequence[Event], *, reverses: bool = False) -> int | None:
    """The position of a rewind after which nothing has happened. With `reverses`, that of the undo of one."""
    for at in reversed(range(len(events))):
        if not isinstance(last := events[at], Undoing | Crashed):
            return at if isinstance(last, Rewound) and last.reverses == reverses else None
    return None


def status_at(events: Sequence[Event]) -> str:
    """Return the status that a session gets if it is put to rest after these events."""
    for event in (events[at] for at in reversed(standing(events))):
        if isinstance(event, Ended | Rewound):
            return event.status
        if isinstance(event, Received) and not event.quiet:
            break
    return "stopped"


def works(events: Sequence[Event]) -> list[Work]:
    """The tasks that changed files, oldest first."""
    found: dict[int, Work] = {}
    under_way = False
    for at in standing(events):
        latest = next(reversed(found.values()), None)
        match event := events[at]:
            case Received(text=text, files=files, quiet=False) if not under_way:
                resumed = latest.request if latest and event.revives else ""
                found[at] = Work(at, text or resumed or ", ".join(files), [], asker=event.sender)
                under_way = True
            case Ended() | Rewound():
                under_way = False
            case Undone(position):
                found[position].undone_at = at
            case Redone(position, edits):
                work = found[position]
                work.undone_at = 0
                work.changed_at = at
                work.redone = edits
            case _ if isinstance(event, Editing) and event.edits and latest:
                if latest.undone:  # a server of that task's has ended since
                    latest = found[at] = Work(at, latest.request, [], asker=latest.asker)
                latest.events.append(event)
                latest.changed_at = at
    return [work for work in found.values() if net(work.events).edits]


def reversible(work: Work) -> Net:
    """What an undo of this task takes back. Where a forced redo replaced the user's files, those are to come back."""
    total = net(work.events)
    for edit in work.redone:
        own = total.edits.get(edit.path)
        if own and (not edit.of_git or git.is_ref(edit.path)) and not same(own.before, edit.before):
            total.edits[edit.path] = structs.replace(own, before=edit.before)
        elif not own and edit.before and not edit.of_git:
            total.edits[edit.path] = edit
    return total


def to_undo(events: Sequence[Event]) -> Work | None:
    """Return the task that an undo would take back: the last one to have changed files."""
    return max((work for work in works(events) if not work.undone), key=lambda work: work.changed_at, default=None)


def to_redo(events: Sequence[Event]) -> Work | None:
    """Return the task that a redo would bring back: the last one to have been undone."""
    return max((work for work in works(events) if work.undone), key=lambda work: work.undone_at, default=None)


def next_up(events: Sequence[Event], redo: bool) -> int | None:
    """The position of the last event that an undo would take back now, or with `redo` a redo."""
    if (rewind := fresh_rewind(events, reverses=redo)) is not None:
        return rewind
    if redo:
        return work.undone_at if (work := to_redo(events)) else None
    return work.changed_at if (work := to_undo(events)) else None


def unfinished_undo(events: Sequence[Event]) -> tuple[Edit, ...]:
    """The steps of the last undo, if it was begun and never ended."""
    for event in reversed(events):
        if isinstance(event, Undoing | TakingBack | Looped):
            return event.edits if isinstance(event, Undoing) else ()
    return ()


def changing(events: Iterable[Event], start: int) -> dict[int, bool]:
    """The positions of the events that change files, each with whether it can be redone."""
    return {
        at: isinstance(event, Undone | Rewound)
        for at, event in enumerate(events, start)
        if isinstance(event, TakingBack) or (isinstance(event, Editing | Undoing) and event.edits)
    }


def net(events: Iterable[Event]) -> Net:
    """Sum up the edits of these events into one for each path, and leave out those that cancel out."""
    total = Net()
    for event in events:
        if not isinstance(event, Editing | TakingBack):
            continue
        for edit in event.edits:
            earlier = total.edits.get(edit.path)
            if earlier and earlier.after == edit.after and isinstance(event, JobEnded | StepEnded):
                continue  # a job or a step also sees what others did while it ran
            # Git rewrites its other files in ways that are no edits, so a gap there says nothing.
            gap = earlier and not same(earlier.after, edit.before) and (not edit.of_git or git.is_ref(edit.path))
            if gap or edit.in_doubt or isinstance(event, JobEnded):
                total.mixed.add(edit.path)
            if earlier:
                edit = Edit(edit.path, earlier.before, edit.after, earlier.in_doubt or edit.in_doubt, edit.ignored)
            total.edits[edit.path] = edit
    total.edits = {path: edit for path, edit in total.edits.items() if not unchanged(edit.before, edit.after)}
    return total
