"""Keeps the history within the model's context: old results become pointers first, and then the model summarises."""

import asyncio
import contextlib
import errno
import time
from collections.abc import Sequence

import msgspec

from athlete.agent import prompt
from athlete.agent.session import Session
from athlete.errors import ToolError
from athlete.journal import notes
from athlete.journal.events import Compacted, Overflowed, ResultsShortened
from athlete.journal.history import BYTES_PER_TOKEN, tokens_in
from athlete.models.base import Message, Overflow, Reply, Request, Result, Said

FULL, ROOMY, TAIL = 0.8, 0.5, 0.15  # shares of the window: when to act, what is enough, and what stays word for word
BRIM = 0.95  # the share that results which the model has not seen yet may fill
SHORT_RESULT = 400  # characters; a pointer would save little
LONGEST_SUMMARY = 1200  # words
UNFINISHED = notes.note("An earlier request that ended unfinished, word for word. Work on it only if the user asks:")


def window(session: Session) -> int:
    """Return the size of the context in tokens: what is set, or less if this model's server has refused that."""
    settings, overflow = session.services.settings, session.state.overflow
    known = overflow.tokens if overflow and overflow.model == settings.model else settings.context_tokens
    return min(known, settings.context_tokens)


def used(session: Session, request: Request) -> int:
    """Estimate how many tokens of the context a request fills."""
    history = session.state.history
    fixed = (len(request.system) + len(msgspec.json.encode(request.tools))) / BYTES_PER_TOKEN
    return history.tokens + max(history.unseen, int(fixed))


def overflowed(session: Session, request: Request) -> Overflowed:
    """Return the event that shrinks the window, after the server has refused a request as too long."""
    return Overflowed(session.services.settings.model, int(min(used(session, request), window(session)) * 0.9))


async def make_room(session: Session, request: Request) -> bool:
    """Shorten the history if it is nearly too long. False if there was no need, or nothing left to take away."""
    if (before := used(session, request)) <= FULL * window(session):
        return False
    try:
        return await _shorten(session, fixed=before - session.state.history.tokens)
    except OSError as error:
        if not (error.errno in (errno.ENOSPC, errno.EDQUOT) and session.services.store.patient):
            raise
        await asyncio.sleep(1)
        return True


async def _shorten(session: Session, fixed: int) -> bool:
    state, history, size = session.state, session.state.history, window(session)
    cut = _tail_start(history.messages, int(TAIL * size))
    if pointers := await asyncio.to_thread(_pointers, session, history.messages[:cut], history.tokens):
        await session.record(ResultsShortened(pointers))
        if fixed + history.tokens <= ROOMY * size:
            return True
    carried = prompt.carried(state.task, state.live_jobs, [*await _instructions(session), *_unfinished(session, size)])
    if tokens_in(history.messages[:cut]) > tokens_in([Said(carried)]) + 2 * _summary_tokens(size) + 100:
        await session.record(await _summarised(session, cut, carried, size))
        return True
    # The model has not seen the newest results, and would only ask for them again: as few go as possible.
    excess = fixed + history.tokens - int(BRIM * size)
    seen = _last_reply(history.messages)
    order = [*history.messages[:seen], *reversed(history.messages[seen:])]
    if not pointers and (pointers := await asyncio.to_thread(_pointers, session, order, excess)):
        await session.record(ResultsShortened(pointers))
    return bool(pointers)


def _last_reply(messages: Sequence[Message]) -> int:
    return max((index for index, message in enumerate(messages) if isinstance(message, Reply)), default=0)


def _tail_start(messages: Sequence[Message], room: int) -> int:
    """Return where the messages that stay word for word begin. That is at a reply, and keeps a final round of calls."""
    start, size = len(messages), 0
    for index in range(len(messages) - 1, 0, -1):
        size += tokens_in([message := messages[index]])
        if isinstance(message, Reply):
            newest_round = start == len(messages) and message.calls and tokens_in([message]) <= room
            if size > room and not newest_round:
                break
            start = index
    return start


def _pointers(session: Session, messages: Sequence[Message], excess: int) -> dict[str, str]:
    """Return pointers for the long results, in this order, until they save `excess` tokens."""
    pointers = {}
    for each in messages:
        if excess > 0 and isinstance(each, Result) and (len(each.text) > SHORT_RESULT or each.images):
            pointer = prompt.pointer(each.text, session.workspace.keep(each.text))
            if (saved := tokens_in([each]) - tokens_in([Said(pointer)])) > 0:
                pointers[each.call] = pointer
                excess -= saved
    return pointers


def _unfinished(session: Session, size: int) -> list[str]:
    """Return the words of the last unfinished task, if they fit. A typed "go on" is a new task that means those."""
    words = session.state.dormant.words
    return [UNFINISHED, *words] if 0 < tokens_in(map(Said, words)) <= TAIL * size else []


async def _instructions(session: Session) -> list[str]:
    """Return the instructions of the open skills. A source that has failed is not waited for again."""
    found = []
    for skill in filter(None, map(session.services.skills.get, session.state.skills)):
        if (source := session.services.registry.sources.get(skill.name)) and not source.problem:
            with contextlib.suppress(ToolError):
                skill = msgspec.structs.replace(skill, body=await source.open())
        found.append(skill.instructions)
    return found


def _summary_tokens(size: int) -> int:
    return min(size // 16, 2 * LONGEST_SUMMARY)


async def _summarised(session: Session, cut: int, carried: str, size: int) -> Compacted:
    """Have the model summarise the messages before `cut`, and return the event that replaces them."""
    messages, begun = session.state.history.messages, time.monotonic()
    system = prompt.template("summarise").format(words=_summary_tokens(size) // 2)
    transcript = "\n\n".join(map(_as_text, messages[:cut]))
    room = int(0.7 * size * BYTES_PER_TOKEN)
    while True:
        try:
            reply = await session.services.model.complete(Request(system, (), [Said(_clipped(transcript, room))]), [])
            break
        except Overflow:
            if (room := min(room, len(transcript.encode())) // 2) < 500:
                raise
    summary = _clipped(reply.text, int(_summary_tokens(size) * BYTES_PER_TOKEN))
    whole = await asyncio.to_thread(session.workspace.keep, transcript)
    opening = prompt.handover(summary, whole, carried)
    return Compacted(opening, len(messages) - cut, reply.usage, round(time.monotonic() - begun, 3))


def _as_text(message: Message) -> str:
    match message:
        case Said(text):
            return f"USER: {text}"
        case Result(_, text):
            return f"RESULT: {text}"
        case Reply(text, calls):
            return "\n".join([f"AGENT: {text}", *(f"CALL {c.name} {_clipped(c.arguments, 600)}" for c in calls)])


def _clipped(text: str, room: int) -> str:
    """Return at most `room` bytes, from the start and the end."""
    if len(data := text.encode()) <= room:
        return text
    return (data[: room // 3] + b"\n[...]\n" + data[len(data) - 2 * room // 3 :]).decode(errors="ignore")
