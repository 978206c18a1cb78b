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
from athlete.host.inbox import InboxMessage, language_for, sender_of
from athlete.host.intake import attachments, speech
from athlete.host.rendering import buttons_of
from athlete.host.schedules import timezones
from athlete.identity import policy
from athlete.identity.users import User, service_of
from athlete.journal.events import Answered, Asked, Event, Received, SkillOpened
from athlete.settings.language import language, say
from athlete.text import printable, visible

LATE_FILE_SECONDS = 120  # seconds after a task in which a bare file still belongs to it


def joined(items: Sequence[tuple[int, InboxMessage]]) -> tuple[list[int], InboxMessage]:
    """Return the first message, together with the rest of it if it is a long text that the user's app has split."""
    (row, first), *rest = items
    rows = [row]
    text = first.message.text
    previous = first.message
    for row, item in rest:
        following = item.message
        if (
            not previous.cut
            or previous.attachments
            or following.attachments
            or following.button
            or item.sender != first.sender
        ):
            break
        rows.append(row)
        text += following.text
        previous = following
    return rows, structs.replace(first, message=structs.replace(first.message, text=text))


def received(session: Session, item: InboxMessage) -> Received:
    """Return the event for a message's words, without its files."""
    message = item.message
    speaker = f"From {visible(message.user_name or message.user)[:60]!r}, in a group." if message.group else ""
    language.set(language_for(session, message))
    return Received(
        message.text,
        prompt.now(item.at),
        plans=message.plans,
        commits=message.commits,
        rigor=message.rigor or session.services.settings.rigor,
        quiet=message.plans and not (message.text or message.attachments),
        checks=message.checks,
        language=language.get(),
        revives=message.revives,
        context=f"{speaker}\n{message.context}".strip() if speaker else message.context,
        sender=sender_of(session, item).id,
        account="" if item.front else message.user,
        message_id=message.id,
    )


def may_answer(session: Session, item: InboxMessage) -> bool:
    """Return whether a message's sender is someone whom the session's open question is put to."""
    asked = session.state.question
    return bool(asked and policy.may_act_for(sender_of(session, item), User(asked.addressee)))


async def receive(session: Session, item: InboxMessage, channel: Channel | None, stopped: bool) -> list[Event]:
    """Return what a message means to the session. That is nothing, if it answers a question that is no longer open.

    Of a message that was `stopped`, only the files count.
    """
    state, message = session.state, item.message
    asked = state.question if item.position is None or item.position > session.asked_at else None
    language.set(language_for(session, message))
    if not (state.at_rest or stopped or policy.may_control(session.row, sender_of(session, item), session.asker)):
        raise Declined(say("thread_is_busy"))
    is_for_another = bool(asked) and not may_answer(session, item)
    if message.button:
        if is_for_another:
            raise Declined(say("not_your_question"))
        return _button_answer(item, asked)

    event = received(session, item)
    notices = [say("not_your_question")] if is_for_another else []
    if message.flow and not state.at_rest:
        raise Declined(say("stop_first"))
    collected = await asyncio.gather(
        *(attachments.collect(session, channel, each) for each in message.attachments if channel)
    )
    if any(each.spoken for each in message.attachments) and not stopped:
        event, collected = await _with_speech(session, item, event, collected)
    event = await _completed(session, item, event, collected, notices)
    opened = _skills_for(session, event.files)

    if stopped:
        return [structs.replace(event, text="", quiet=True), *opened]
    if message.flow:
        return [structs.replace(event, rigor="simple"), message.flow]
    if asked and not (is_for_another or message.revives or message.aside or message.plans):
        answer = _typed_answer(item, asked, event.text)
        if not answer.text:  # it only closes the question, and is a request too
            return [answer, event, *opened]
        if collected or message.context:
            return [answer, structs.replace(event, text=""), *opened]
        return [answer]
    if collected and not event.text and channel and not channel.limits.caption and state.at_rest:
        # Here words cannot come with a file: it belongs to the task just before it, or to the request that follows.
        late = _belongs_to_last_task(session, item)
        event = structs.replace(event, quiet=not late, revives=late)
    return [event, *opened]


def _answerer(item: InboxMessage) -> str:
    return f"{item.front or service_of(item.channel)}:{item.message.user}"


def _button_answer(item: InboxMessage, asked: Asked | None) -> list[Event]:
    """Return the answer that a button gives, or nothing if it is not one of the open question's."""
    message = item.message
    if not asked or message.button not in (buttons := buttons_of(asked)):
        return []
    return [Answered(picked(asked, buttons.index(message.button)), _answerer(item), message.steps)]


def _typed_answer(item: InboxMessage, asked: Asked, text: str) -> Answered:
    """Return the answer in a message's words. Files alone answer only an open question."""
    without_words = "" if asked.yes_or_no else prompt.SEE_FILES
    return Answered(chosen(asked, text) or without_words, _answerer(item))


async def _with_speech(
    session: Session, item: InboxMessage, event: Received, collected: Sequence[speech.Collected]
) -> tuple[Received, list[speech.Collected]]:
    """Return the event with what was spoken added to its words, and the attachments that remain."""
    heard = await speech.hear(session, item.message, collected)
    context = f"{event.context}\n{speech.SPOKEN}".strip() if heard.text != item.message.text else event.context
    transcribed = structs.replace(item, message=structs.replace(item.message, text=heard.text))
    return structs.replace(received(session, transcribed), context=context), heard.rest


async def _completed(
    session: Session, item: InboxMessage, event: Received, collected: Sequence[speech.Collected], notices: Sequence[str]
) -> Received:
    """Add the sender's local time, the checks of a contract, the files, and what the user has to be told."""
    problems = [printable(problem) for _, problem in collected if problem]
    return structs.replace(
        event,
        sent=prompt.now(item.at, await timezones.known(session, User(event.sender))),
        checks=event.checks + checks_in(event.text),
        files=tuple(path for path, _ in collected if path),
        problems=(*problems, *notices),
    )


def _skills_for(session: Session, files: Sequence[str]) -> list[SkillOpened]:
    """Return an event for each skill that these files bring in, unless it is open already."""
    suited = [skill for skill in session.services.skills.values() if any(map(skill.suits, files))]
    return [SkillOpened(skill.name, skill.instructions) for skill in suited if skill.name not in session.state.skills]


def _belongs_to_last_task(session: Session, item: InboxMessage) -> bool:
    """Return whether a bare file came soon enough after a task to take it up again. A workflow takes no more files."""
    task = session.state.task
    if task.flow or not task.outcome:
        return False
    return task.outcome.status != "stopped" and item.at - task.outcome.at <= LATE_FILE_SECONDS
