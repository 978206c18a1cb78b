"""What waits in a session's inbox, and how it becomes events."""

import asyncio
from collections.abc import Sequence

import msgspec
from msgspec import structs

from athlete.agent import prompt
from athlete.agent.gate.contract import checks_in
from athlete.agent.questions import chosen, picked
from athlete.agent.session import Session
from athlete.errors import Declined
from athlete.host.channel import Channel, Inbound, button
from athlete.host.intake import attachments, speech
from athlete.host.rendering import name_of
from athlete.host.schedules import timezones
from athlete.journal.events import Answered, Event, JobEnded, Received, SkillOpened, Tagged
from athlete.settings.language import language, language_of, say
from athlete.store.store import SessionRow
from athlete.text import printable
from athlete.workspace.snapshots.restoring import Choice


class InboxMessage(Tagged, frozen=True, tag="Letter"):
    channel: str
    message: Inbound
    at: float
    position: int | None = None
    """How long the session's journal was when it came. It can only answer a question that was in there."""


class Stop(Tagged, frozen=True, tag="Stop"):
    at: float
    quiet: bool = False
    """Say nothing if there is nothing to stop."""


class LeadEvents(Tagged, frozen=True, tag="Told"):
    """What a lead has for its worker."""

    events: list[Event]


class Undo(Tagged, frozen=True, tag="Undo"):
    """The user asks for an undo or a redo."""

    force: bool = False
    keep: bool = False
    redo: bool = False
    here: bool = False
    """It means this very session, and not whichever of the chat's has the latest change."""
    language: str = ""
    """That of the command, if it tells."""

    @property
    def choice(self) -> Choice:
        return "force" if self.force else "keep" if self.keep else "ask"


AFTERTHOUGHT = 120  # seconds after a task in which a bare file still belongs to it

Item = InboxMessage | Stop | LeadEvents | Undo | JobEnded
_decode = msgspec.json.Decoder[Item](Item).decode


def addressed(row: SessionRow, item: Item) -> tuple[str, bytes]:
    return row.id, msgspec.json.encode(item)


async def waiting(session: Session) -> dict[int, Item]:
    return {row: _decode(body) for row, body in await session.services.store.inbox(session.row.id)}


def language_for(session: Session, message: Inbound | None = None) -> str:
    written, app = (language_of(message.text), message.language) if message else ("", "")
    return session.services.settings.language or written or session.state.language or app or language.get()


def joined(letters: Sequence[tuple[int, InboxMessage]]) -> tuple[list[int], InboxMessage]:
    """The first letter, together with the rest of it if it is a long text that the user's app has split."""
    (row, first), *rest = letters
    rows, text, previous = [row], first.message.text, first.message
    for row, letter in rest:
        following = letter.message
        if not previous.cut or previous.attachments or following.attachments or following.button:
            break
        rows.append(row)
        text, previous = text + following.text, following
    return rows, structs.replace(first, message=structs.replace(first.message, text=text))


def received(session: Session, letter: InboxMessage) -> Received:
    message = letter.message
    language.set(language_for(session, message))
    return Received(
        message.text,
        prompt.now(letter.at),
        plans=message.plans,
        commits=message.commits,
        rigor=message.rigor or session.services.settings.rigor,
        quiet=message.plans and not (message.text or message.attachments),
        checks=message.checks,
        language=language.get(),
        revives=message.revives,
        context=message.context,
    )


async def receive(session: Session, letter: InboxMessage, channel: Channel | None, stopped: bool) -> list[Event]:
    """What a letter means to the session. Nothing, if it answers a question that is no longer open.

    Of a letter that was `stopped`, only the files count.
    """
    state, message = session.state, letter.message
    sender = f"{letter.channel.partition(':')[0]}:{message.user}"
    asked = state.question if letter.position is None or letter.position > session.asked_at else None
    if message.button:
        pressed = [n for n in range(len(asked.options)) if button(name_of(asked), n) == message.button] if asked else []
        return [Answered(picked(asked, index), sender, message.steps) for index in pressed if asked]
    event = received(session, letter)
    if message.flow and not state.at_rest:
        raise Declined(say("stop_first"))
    collected = await asyncio.gather(
        *(attachments.collect(session, channel, a) for a in message.attachments if channel)
    )
    if any(each.spoken for each in message.attachments) and not stopped:
        heard = await speech.hear(session, message, collected)
        context = f"{message.context}\n{speech.SPOKEN}".strip() if heard.text != message.text else message.context
        message, collected = structs.replace(message, text=heard.text), heard.rest
        event = structs.replace(received(session, structs.replace(letter, message=message)), context=context)
    sent = prompt.now(letter.at, await timezones.known(session))
    event = structs.replace(event, sent=sent, checks=event.checks + checks_in(message.text))
    files = tuple(path for path, _ in collected if path)
    event = structs.replace(event, files=files, problems=tuple(printable(why) for _, why in collected if why))
    suited = [skill for skill in session.services.skills.values() if any(map(skill.suits, files))]
    opened = [SkillOpened(skill.name, skill.instructions) for skill in suited if skill.name not in state.skills]
    if message.flow and not stopped:
        return [structs.replace(event, rigor="simple"), message.flow]
    if stopped:
        event = structs.replace(event, text="", quiet=True)
    elif asked and not (message.revives or message.aside or message.plans):
        answer = Answered(chosen(asked, message.text) or ("" if asked.yes_or_no else prompt.SEE_FILES), sender)
        if not answer.text:
            return [answer, event, *opened]
        return [answer, structs.replace(event, text=""), *opened] if collected or message.context else [answer]
    elif collected and not message.text and channel and not channel.limits.caption and state.at_rest:
        # Here words cannot come with a file: it belongs to the task just before it, or to the request that follows.
        ended = None if state.task.flow else state.task.outcome  # a workflow takes no more files
        late = bool(ended and ended.status != "stopped" and letter.at - ended.at <= AFTERTHOUGHT)
        event = structs.replace(event, quiet=not late, revives=late)
    return [event, *opened]
