"""Turns a message in the inbox into events: a request, or the answer to a question."""

import asyncio
from collections.abc import Sequence

from msgspec import structs

from athlete.agent import prompt
from athlete.agent.gate.contract import checks_in
from athlete.agent.questions import chosen, picked
from athlete.agent.session import Session
from athlete.errors import Declined
from athlete.host.channel import Channel
from athlete.host.inbox import InboxMessage, language_for
from athlete.host.intake import attachments, speech
from athlete.host.rendering import buttons_of
from athlete.host.schedules import timezones
from athlete.identity import policy
from athlete.identity.users import User, service_of
from athlete.journal.events import Answered, Event, Received, SkillOpened
from athlete.settings.language import language, say
from athlete.text import printable, visible

AFTERTHOUGHT = 120  # seconds after a task in which a bare file still belongs to it


def joined(letters: Sequence[tuple[int, InboxMessage]]) -> tuple[list[int], InboxMessage]:
    """Return the first message, together with the rest of it if it is a long text that the user's app has split."""
    (row, first), *rest = letters
    rows, text, previous = [row], first.message.text, first.message
    for row, letter in rest:
        following = letter.message
        if (
            not previous.cut
            or previous.attachments
            or following.attachments
            or following.button
            or letter.sender != first.sender
        ):
            break
        rows.append(row)
        text, previous = text + following.text, following
    return rows, structs.replace(first, message=structs.replace(first.message, text=text))


def received(session: Session, letter: InboxMessage) -> Received:
    """Return the event for a message's words, without its files."""
    message = letter.message
    speaker = f"From {visible(message.user_name or message.user)[:60]!r}, in a group." if message.group else ""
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
        context=f"{speaker}\n{message.context}".strip() if speaker else message.context,
        sender=letter.sender or session.row.user,
        account="" if letter.front else message.user,
        message_id=message.id,
    )


def may_answer(session: Session, item: InboxMessage) -> bool:
    """Whether a message's sender is someone whom the session's open question is put to."""
    asked = session.state.question
    return bool(asked and policy.may_act_for(User(item.sender or session.row.user), User(asked.addressee)))


async def receive(session: Session, letter: InboxMessage, channel: Channel | None, stopped: bool) -> list[Event]:
    """Return what a message means to the session. That is nothing, if it answers a question that is no longer open.

    Of a message that was `stopped`, only the files count.
    """
    state, message = session.state, letter.message
    sender = f"{letter.front or service_of(letter.channel)}:{message.user}"
    asked = state.question if letter.position is None or letter.position > session.asked_at else None
    is_for_another = bool(asked) and not may_answer(session, letter)
    if message.button:
        if is_for_another:
            raise Declined(say("not_your_question"))
        if not asked or message.button not in (buttons := buttons_of(asked)):
            return []
        return [Answered(picked(asked, buttons.index(message.button)), sender, message.steps)]
    event = received(session, letter)
    notices = [say("not_your_question")] if is_for_another else []
    if message.flow and not state.at_rest:
        raise Declined(say("stop_first"))
    collected = await asyncio.gather(
        *(attachments.collect(session, channel, a) for a in message.attachments if channel)
    )
    if any(each.spoken for each in message.attachments) and not stopped:
        heard = await speech.hear(session, message, collected)
        context = f"{event.context}\n{speech.SPOKEN}".strip() if heard.text != message.text else event.context
        message, collected = structs.replace(message, text=heard.text), heard.rest
        event = structs.replace(received(session, structs.replace(letter, message=message)), context=context)
    sent = prompt.now(letter.at, await timezones.known(session, User(event.sender)))
    event = structs.replace(event, sent=sent, checks=event.checks + checks_in(message.text))
    files = tuple(path for path, _ in collected if path)
    event = structs.replace(event, files=files, problems=(*(printable(why) for _, why in collected if why), *notices))
    suited = [skill for skill in session.services.skills.values() if any(map(skill.suits, files))]
    opened = [SkillOpened(skill.name, skill.instructions) for skill in suited if skill.name not in state.skills]
    if message.flow and not stopped:
        return [structs.replace(event, rigor="simple"), message.flow]
    if stopped:
        event = structs.replace(event, text="", quiet=True)
    elif asked and not (is_for_another or message.revives or message.aside or message.plans):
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
