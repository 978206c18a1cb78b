"""Takes changes back. What it overwrites is kept too, so no step here loses anything."""

import asyncio
import contextlib
from collections.abc import Sequence

from athlete.agent import loop, timeline
from athlete.agent.events import Ended, Event, Rewound, Undone
from athlete.agent.receipt import some
from athlete.agent.session import Session
from athlete.errors import Declined
from athlete.settings.language import say
from athlete.workspace import snapshots
from athlete.workspace.paths import Workspace
from athlete.workspace.snapshots import Edit
from athlete.workspace.versions import ABSENT, UNKEPT

MOST_NAMED = 10


async def undo(session: Session, force: bool, taken: Sequence[int] = ()) -> None:
    """Take back the last rewind if nothing has happened since, or else the changes of the last task that has any."""
    if session.state.due != "rest":
        raise Declined(say("stop_first"))
    events = await session.journal()
    if (last := timeline.fresh_rewind(events)) is not None:
        return await _go_back(session, events, last, force, taken, reverses=True)
    if not (works := [work for work in await asyncio.to_thread(timeline.works, events) if not work.undone]):
        raise Declined(say("nothing_to_undo"))
    edits, report = await _take_back(session, works[-1].events, force)
    return await session.record(Undone(works[-1].position, edits, report), taken=taken)


async def rewind(session: Session, target: str, force: bool) -> None:
    events = await session.journal()
    if (place := timeline.place_of(events, target)) is None:
        raise Declined(say("no_such_place", target=target))
    if session.state.due != "rest":  # what a crash left open has to be known before it can be taken back
        await session.record(*await loop.abandon(session), Ended("stopped"))
        events = await session.journal()
    await _go_back(session, events, place, force)


async def _go_back(
    session: Session,
    events: Sequence[Event],
    place: int,
    force: bool,
    taken: Sequence[int] = (),
    reverses: bool = False,
) -> None:
    edits, report = await _take_back(session, events[place:], force)
    await session.record(
        Rewound(place, timeline.status_at(events[:place]), edits, f"{say('rewound')} {report}", reverses), taken=taken
    )


async def _take_back(session: Session, events: Sequence[Event], force: bool) -> tuple[tuple[Edit, ...], str]:
    return await asyncio.to_thread(lambda: revert(session.workspace, timeline.net(events), force))


def revert(workspace: Workspace, net: timeline.Net, force: bool) -> tuple[tuple[Edit, ...], str]:
    """All or nothing, but for files of which there is no copy. Returns what was done, and a report of it."""
    store = snapshots.of(workspace)
    now = {path: store.version(path) for path in net.edits}
    due = [edit for edit in net.edits.values() if now[edit.path] != edit.before]
    lost = [edit.path for edit in due if edit.before and store.versions.get(edit.before) is None]
    # A new file may be all that is left of a lost one, which was moved or packed.
    left = [e.path for e in due if not e.before and (lost or now[e.path].startswith(UNKEPT))]
    skipped = {*lost, *left}
    due = [edit for edit in due if edit.path not in skipped]
    touched = [edit.path for edit in due if now[edit.path] != edit.after or edit.path in net.mixed]
    # Not even by force: these have no copy, so overwriting them would lose the user's work for good.
    if refused := [path for path in touched if not force or now[path].startswith(UNKEPT)]:
        raise Declined(say("edited_since", files=some(refused, MOST_NAMED, ", ")))
    done = []
    for edit in sorted(due, key=lambda edit: edit.before != ABSENT):  # removals first: they may clear the way
        path = workspace.root / edit.path
        try:
            store.versions.restore(edit.before, path)
            done.append(Edit(edit.path, now[edit.path], edit.before))
        except OSError:
            lost.append(edit.path)
        with contextlib.suppress(OSError):
            for folder in path.parents[: edit.path.count("/")] if edit.before == ABSENT else ():
                folder.rmdir()
    names = [edit.path for edit in done if not edit.of_git]
    report = say("taken_back", files=some(names, MOST_NAMED, ", ")) if names else say("no_file_changed")
    notes = [
        say(key, files=some(paths, MOST_NAMED, ", "))
        for key, paths in (("no_copy", lost), ("left_in_place", left))
        if paths
    ]
    return tuple(done), "\n".join([report, *notes])
