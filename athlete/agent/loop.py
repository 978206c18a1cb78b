"""The loop: ask the state what is due, do it, record what happened. Resuming after a crash is this same path."""

import secrets
import time

from msgspec import structs

from athlete.agent import calls, gate, prompt, receipt
from athlete.agent.events import Ended, Event, Judged, Replied
from athlete.agent.questions import Unanswered
from athlete.agent.session import Session
from athlete.models.base import Misconfigured, ModelError, Reply, Request


async def step(session: Session) -> None:
    """Do the one thing that is due. The runner looks at the inbox between two steps."""
    try:
        await _do(session)
    except Unanswered as waiting:
        await session.record(waiting.asked)


async def _do(session: Session) -> None:
    match session.state.due:
        case "think":
            await session.record(await think(session))
        case "act":
            await calls.act(session)
        case "judge":
            findings = await gate.judge(session)
            await session.record(Judged(findings) if findings else receipt.ending(session.state.task, ()))
        case "conclude":
            await session.record(receipt.ending(session.state.task, session.state.task.findings))


async def abandon(session: Session) -> list[Event]:
    """A result for every open call, so that the task can end where it stands."""
    return [await calls.abandoned(session, call) for call in session.state.pending.values()]


async def think(session: Session) -> Replied | Ended:
    agent, state, begun = session.agent, session.state, time.monotonic()
    system = prompt.system(
        session.workspace.root,
        agent.skills.values(),
        in_chat=session.audience.in_chat,
        read_only=agent.registry.read_only,
    )
    request = Request(system, agent.registry.shown(state.skills), state.messages)
    try:
        reply = await agent.model.complete(request, session.draft)
    except ModelError as error:
        return Ended("failed", reason=str(error), misconfigured=isinstance(error, Misconfigured))
    finally:
        session.draft.clear()
    return Replied(_with_unique_ids(reply, state.call_ids), round(time.monotonic() - begun, 3))


def _with_unique_ids(reply: Reply, used: set[str]) -> Reply:
    """Servers leave call ids out, or start again at call_0 in every reply."""
    unique = {}
    for call in reply.calls:
        fits = call.id and call.id not in used and call.id not in unique
        call_id = call.id if fits else secrets.token_hex(5)[:9]  # Mistral takes nine letters and digits, and no other
        unique[call_id] = structs.replace(call, id=call_id)
    return structs.replace(reply, calls=tuple(unique.values()))
