"""Finds the session that a message from a channel is meant for."""

from pathlib import Path

from msgspec import structs

from athlete.agent.session import SessionOpener
from athlete.host.channel import Channel, Inbound, decode_outbound
from athlete.host.commands import slash
from athlete.host.inbox import InboxMessage
from athlete.host.rendering import buttons_of
from athlete.identity.conversations import Conversation, new_session
from athlete.identity.users import User
from athlete.store import schedules
from athlete.store.store import OutboxRow, SessionRow, Store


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
    """Return the session, other than the current one, whose question a message answers, if there is one.

    A button goes to the session that showed it, and a typed answer to the scheduled run that asked last.
    A question of someone else's session, such as a guest's daily limit, takes only a button, /approve or /reject.
    """
    message = item.message
    if not slash.can_answer(message):
        return None
    runs = await schedules.open_runs(store, current.channel, current.chat, current.thread)
    others = []
    if message.button or (slash.only_decides(message) and current.status != "waiting"):
        others = await store.waiting_for(item.sender, current.channel)
    for row in [*(run for run in runs if run.status == "waiting"), *others]:
        session = open_session(row)
        await session.catch_up()
        if not (asked := session.state.question):
            continue
        if message.button:
            if message.button in buttons_of(asked):
                return row
        elif current.status == "waiting" and current.updated > row.updated:
            return None
        elif not (row.archived or any(map(_hides_question, await store.undelivered(row.id)))):
            return row
    return None


def _is_stuck_question(mail: OutboxRow) -> bool:
    return bool(mail.problem and mail.state != "failed" and decode_outbound(mail.body).final)


def _hides_question(mail: OutboxRow) -> bool:
    """Return whether undelivered mail has kept a question from the user.

    What is stuck holds up all behind it. What was given up matters only if it was the question.
    """
    return bool(mail.problem) and (mail.state != "failed" or decode_outbound(mail.body).final)
