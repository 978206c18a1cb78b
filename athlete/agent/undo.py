"""Takes a session's changes back, and brings them back again. All that this overwrites or removes is kept."""

import asyncio
from collections.abc import Sequence
from typing import Literal, NamedTuple

from athlete.agent import loop
from athlete.agent.session import Session
from athlete.errors import Declined
from athlete.journal import timeline
from athlete.journal.events import Ended, Event, Redone, Rewound, Undoing, Undone
from athlete.settings.language import say, some
from athlete.workspace import snapshots, watching
from athlete.workspace.paths import Workspace
from athlete.workspace.snapshots import Edit, git, restoring, summary
from athlete.workspace.snapshots.restoring import Choice, Plan
from athlete.workspace.snapshots.versions import same

MOST_NAMED = 10

Command = Literal["undo", "redo"]


class TakenBack(NamedTuple):
    """The edits that an undo made, and its report for the user."""

    edits: tuple[Edit, ...]
    report: str


async def undo(session: Session, choice: Choice, taken: Sequence[int] = ()) -> None:
    """Take back the last rewind if nothing has happened since, or else the task that changed files last."""
    events = await _journal_at_rest(session)
    if (last := timeline.fresh_rewind(events)) is not None:
        await _go_back(session, events, last, choice, taken, reverses=True)
        return
    if not (work := await asyncio.to_thread(timeline.to_undo, events)):
        raise Declined(say("nothing_to_undo"))
    net = await asyncio.to_thread(timeline.reversible, work)
    edits, report = await _take_back(session, net, choice, "undo", say("undoing", task=work.title))
    heading = say("undid" if _names(edits) else "undid_nothing", task=work.title)
    await session.record(Undone(work.position, edits, f"{heading}\n{report}"), taken=taken)


async def redo(session: Session, choice: Choice, taken: Sequence[int] = ()) -> None:
    """Take back the last undo."""
    events = await _journal_at_rest(session)
    if (last := timeline.fresh_rewind(events, reverses=True)) is not None:
        await _go_back(session, events, last, choice, taken)
        return
    if not (work := await asyncio.to_thread(timeline.to_redo, events)):
        raise Declined(say("nothing_to_redo"))
    net = await asyncio.to_thread(timeline.net, [events[work.undone_at]])
    edits, report = await _take_back(session, net, choice, "redo", say("redoing", task=work.title))
    heading = say("redid" if _names(edits) else "redid_nothing", task=work.title)
    await session.record(Redone(work.position, edits, f"{heading}\n{report}"), taken=taken)


async def rewind(session: Session, target: str, choice: Choice) -> None:
    """Take the files and the conversation back to a step's number or a checkpoint's name."""
    events = await session.journal()
    if (place := timeline.place_of(events, target)) is None:
        raise Declined(say("no_such_place", target=target))
    if not session.state.at_rest:
        await end_task(session)
        events = await session.journal()
    await _go_back(session, events, place, choice)


async def end_task(session: Session) -> None:
    """Stop the task of a session that nobody runs. What a crash left open has to be known to be taken back."""
    await session.record(*await loop.abandon(session), Ended("stopped"))


async def take_back(session: Session, events: Sequence[Event], choice: Choice) -> TakenBack:
    """Reverse the edits of these events. The caller records the result; if it never does, the next call includes it.

    Raises Declined, with nothing changed, if the user has to choose first.
    """
    return await _take_back(session, await asyncio.to_thread(timeline.net, events), choice, "undo", "")


async def _take_back(session: Session, net: timeline.Net, choice: Choice, command: Command, heading: str) -> TakenBack:
    workspace = session.workspace
    try:
        plan = await asyncio.to_thread(restoring.plan, snapshots.of(workspace), net.edits, net.mixed, choice)
    except OSError as error:
        raise Declined(say("undo_failed", cause=error)) from None
    if choice == "ask" and (question := _question(plan, command)):
        raise Declined(f"{heading}\n{question}".strip())
    earlier = await asyncio.to_thread(_taken_before_a_crash, workspace, await session.journal(), plan)
    steps = (*earlier, *plan.steps.values())
    if plan.steps:
        await session.record(Undoing(steps))
        await asyncio.to_thread(_carry_out, workspace, plan)
    return TakenBack(steps, _report(steps, plan, command))


async def _journal_at_rest(session: Session) -> list[Event]:
    if not session.state.at_rest:
        raise Declined(say("stop_first"))
    return await session.journal()


async def _go_back(
    session: Session,
    events: Sequence[Event],
    place: int,
    choice: Choice,
    taken: Sequence[int] = (),
    reverses: bool = False,
) -> None:
    edits, report = await take_back(session, events[place:], choice)
    status = timeline.status_at(events[:place])
    await session.record(Rewound(place, status, edits, f"{say('rewound')} {report}", reverses), taken=taken)


def _taken_before_a_crash(workspace: Workspace, events: Sequence[Event], plan: Plan) -> list[Edit]:
    """Return the steps that an interrupted undo had taken. Only these lead back to what it overwrote."""
    begun = {step.path: step for step in timeline.unfinished_undo(events) if step.path not in plan.steps}
    now = restoring.present(snapshots.of(workspace), begun) if begun else {}
    return [step for path, step in begun.items() if same(now[path], step.after)]


def _carry_out(workspace: Workspace, plan: Plan) -> None:
    store = snapshots.of(workspace)
    try:
        with watching.announced(workspace, plan.steps):
            restoring.carry_out(store, plan.steps.values())
    except OSError as error:
        halfway = isinstance(error, restoring.Halfway)
        raise Declined(say("undo_halfway" if halfway else "undo_failed", cause=error)) from None
    finally:
        store.drop_spare_links()


def _question(plan: Plan, command: Command) -> str:
    lines = []
    if plan.in_doubt:
        files = _some(summary.names([plan.steps[path] for path in plan.in_doubt]))
        lines.append(say("edited_since", files=files, command=say(f"word_{command}")))
    if plan.on_pushed:
        lines.append(say("already_pushed", branches=_some(plan.pushed), command=say(f"word_{command}")))
    return "\n".join(lines)


def _report(steps: Sequence[Edit], plan: Plan, command: Command) -> str:
    names = _names(steps)
    lines = [say("brought_again" if command == "redo" else "taken_back", files=_some(names))] if names else []
    kept = summary.names(plan.kept)
    notes = {"no_copy_left": plan.lost, "left_in_place": plan.left, "left_in_doubt": kept, "left_pushed": plan.pushed}
    lines += [say(key, files=_some(paths)) for key, paths in notes.items() if paths]
    return "\n".join(lines) or say("no_file_changed")


def _names(steps: Sequence[Edit]) -> list[str]:
    """Name what these steps change. Those that would remove one of git's objects are never taken."""
    return summary.names([step for step in steps if step.after or not (step.of_git and git.is_object(step.path))])


def _some(names: list[str]) -> str:
    return some(names, MOST_NAMED, ", ")
