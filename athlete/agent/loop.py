"""The loop: ask the state what is due, do it, record what happened. Resuming after a crash is this same path."""

import secrets
import time

from msgspec import structs

from athlete.agent import blueprints, budget, calls, prompt, skills
from athlete.agent.context import compaction, memories, project_instructions
from athlete.agent.gate import checks, judge, receipt, review
from athlete.agent.questions import Unanswered
from athlete.agent.session import Session
from athlete.journal.due import Due
from athlete.journal.events import Ended, Event, Judged, Replied
from athlete.models.base import Misconfigured, ModelError, Overflow, Reply, Request


async def step(session: Session) -> None:
    """Do the one thing that is due. The runner looks at the inbox between two steps."""
    try:
        await _do(session)
    except Unanswered as waiting:
        await session.record(waiting.asked)


async def _do(session: Session) -> None:
    state, task = session.state, session.state.task
    match state.due:
        case Due.THINK:
            await think(session)
        case Due.ACT:
            await calls.act(session)
        case Due.JUDGE if state.planning:
            await session.record(blueprints.decide(state))
        case Due.JUDGE if _awaits_work(session):
            await session.record(receipt.pause(task, session.awaited_jobs()))
        case Due.WAIT_FOR_WORK if state.history.awaits_reply and not state.pending:  # what it waited for will not come
            await think(session)
        case Due.JUDGE | Due.WAIT_FOR_WORK:
            assert not state.pending, "a helper has neither started nor ended"
            findings = await judge.judge(session)
            await session.record(Judged(findings) if findings or task.rigor != "simple" else receipt.ending(task, ()))
        case Due.CONCLUDE:
            await session.record(*await review.conclude(session))


def _awaits_work(session: Session) -> bool:
    """Return whether a workflow, a job or a worker is still under way, so that it is too early to judge."""
    task, proposing = session.state.task, session.state.team.proposing
    if task.flow_running or session.awaited_jobs():
        return True
    return any(run.worker not in proposing for run in task.plan.runs.values())


async def abandon(session: Session) -> list[Event]:
    """Stop every worker, open call and job, and return the events that say so, so that the task can end."""
    workers = await session.host.dismiss(session)
    jobs = [await session.jobs.stop(job) for job in session.state.live_jobs]
    await session.jobs.close()
    results = [await calls.abandoned(session, call) for call in session.state.pending.values()]
    return [*workers, *results, *await checks.abandoned(session), *jobs]


async def think(session: Session) -> None:
    """Have the step's executor, or else the model, make the next move."""
    ending: Ended | None = None
    try:
        if session.executor:
            if isinstance(event := await session.executor.next_event(session.state), Ended):
                ending = event
            else:
                await session.record(event)
        elif not (ending := await budget.refusal(session)):
            await _ask_model(session)
    except ModelError as error:
        ending = Ended("failed", reason=str(error), misconfigured=isinstance(error, Misconfigured))
    finally:
        session.draft.clear()
    if ending:
        await session.record(*await abandon(session), ending)


async def _ask_model(session: Session) -> None:
    await project_instructions.begin(session)
    services, state, begun = session.services, session.state, time.monotonic()
    flags = {"in_chat": session.recipient.in_chat, "read_only": services.registry.read_only}
    system = prompt.system(session.workspace.root, services.skills.values(), **flags)
    required = skills.tools_of(services.skills, state.skills)
    await services.registry.prepare(state.skills, required)
    tools = services.registry.shown(state.skills, required)
    request = Request(system + state.instructions + await memories.for_prompt(session), tools, state.history.messages)
    if await compaction.make_room(session, request):
        return
    session.jobs.prewarmer.prepare()
    is_plain = bool(session.action and session.action.kind == "prompt")  # a step that gets no tools
    try:
        asked = Request(prompt.PLAIN_STEP, (), request.messages) if is_plain else request
        with session.host.streaming(session):
            reply = await services.model.complete(asked, session.draft)
    except Overflow:
        if compaction.used(session, request) > compaction.window(session):  # and no room could be made
            raise
        await session.record(compaction.overflowed(session, request))
    else:
        reply = structs.replace(reply, calls=()) if is_plain else reply
        await session.record(
            Replied(_with_unique_ids(reply, state.history.call_ids), round(time.monotonic() - begun, 3))
        )


def _with_unique_ids(reply: Reply, used: set[str]) -> Reply:
    """Give each call an id that the session has not used.

    Servers leave call ids out, or start again at call_0 in every reply.
    """
    unique = {}
    for call in reply.calls:
        fits = call.id and call.id not in used and call.id not in unique
        call_id = call.id if fits else secrets.token_hex(5)[:9]  # Mistral takes nine letters and digits, and no other
        unique[call_id] = structs.replace(call, id=call_id)
    return structs.replace(reply, calls=tuple(unique.values()))
