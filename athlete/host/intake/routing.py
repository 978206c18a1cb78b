"""Finds the session that a message from a channel is meant for."""

from pathlib import Path

from msgspec import structs

from athlete.agent.questions import chosen
from athlete.agent.session import Session, SessionOpener
from athlete.host.channel import Channel, Inbound, decode_outbound
from athlete.host.commands import slash
from athlete.host.inbox import InboxMessage
from athlete.host.rendering import buttons_of
from athlete.identity import policy
from athlete.identity.conversations import Conversation, new_session
from athlete.identity.users import User
from athlete.journal.events import Asked
from athlete.store import schedules
from athlete.store.store import OutboxRow, SessionRow, Store

LONGEST_CHOICE = 40  # characters; a longer message picks no option, so other chats' questions are not looked up


def conversation_of(channel: Channel, message: Inbound) -> Conversation:
    """Return where a message was written."""
    chat = message.chat or channel.private_chat(message.user)
    return Conversation(channel.name, chat, message.thread if channel.abilities.threads else "", message.group)


async def route(
    store: Store, open_session: SessionOpener, conversation: Conversation, workspace: Path, item: InboxMessage
) -> tuple[SessionRow, InboxMessage]:
    """Return a message's session: one whose question it answers, or else its conversation's current one, or a new one.

    The message comes back marked as no answer if that session's question has not reached the chat.
    """
    message, sender = item.message, User(item.sender)
    current = await store.current_session(conversation.channel, conversation.chat, conversation.thread)
    if not (current and _goes_on(current, sender, workspace)):
        current = new_session(conversation, sender, message.user, workspace)
    row = await _asking_session(store, open_session, current, item) or current
    if row.status == "waiting" and any(map(_is_stuck_question, await store.undelivered(row.id))):
        item = structs.replace(item, message=structs.replace(message, aside=True))
    return row, item


def _goes_on(current: SessionRow, sender: User, workspace: Path) -> bool:
    """Return whether a session can go on. It cannot if its user's role has changed, or between tasks the folder."""
    is_same_user = current.in_group or current.user == sender.id
    return is_same_user and (current.workspace == str(workspace) or current.status == "working")


async def _asking_session(
    store: Store, open_session: SessionOpener, current: SessionRow, item: InboxMessage
) -> SessionRow | None:
    """A button goes to the session that showed it, and a typed answer to the question that this chat was shown last."""
    message, sender = item.message, User(item.sender)
    if not slash.can_answer(message):
        return None
    runs = await schedules.open_runs(store, current.channel, current.chat, current.thread)
    others = [run for run in runs if run.status == "waiting"]
    if not current.in_group and len(message.text) < LONGEST_CHOICE:
        others += await store.waiting_for(sender.id, current.channel)
    questions: list[tuple[Asked, Session]] = []
    for row in [*others, current] if others else ():
        await (session := open_session(row)).catch_up()
        if asked := session.state.question:
            questions.append((asked, session))
    for asked, session in sorted(questions, key=lambda each: -each[0].at):
        if message.button:
            if message.button in buttons_of(asked):
                return session.row
        elif await _takes_words(store, session, asked, current, item):
            return session.row
    return None


async def _takes_words(store: Store, session: Session, asked: Asked, current: SessionRow, item: InboxMessage) -> bool:
    """Whether a typed message can be the answer to a session's question."""
    row, message = session.row, item.message
    if row.id == current.id:
        return True
    if not policy.may_act_for(User(item.sender), User(asked.addressee)):
        return False
    if Conversation.of(row) != Conversation.of(current):  # it was passed on to this chat, as a guest's daily limit is
        is_bare_command = slash.is_command(message) and len(message.text.split()) == 1
        is_choice = bool(chosen(asked, message.text)) and current.updated < asked.at
        if asked.addressee == session.asker.id or message.attachments or not (is_bare_command or is_choice):
            return False
    return not (row.archived or any(map(_hides_question, await store.undelivered(row.id))))


def _is_stuck_question(mail: OutboxRow) -> bool:
    return bool(mail.problem and mail.state != "failed" and decode_outbound(mail.body).final)


def _hides_question(mail: OutboxRow) -> bool:
    """Return whether undelivered mail has kept a question from the user.

    What is stuck holds up all behind it. What was given up matters only if it was the question.
    """
    return bool(mail.problem) and (mail.state != "failed" or decode_outbound(mail.body).final)
