"""Conversations: the places where people talk to Athlete. Each has one current session."""

import secrets
import time
from pathlib import Path
from typing import NamedTuple

from athlete.identity.users import OWNER, User
from athlete.store.store import LOCAL, SessionKind, SessionRow


class Conversation(NamedTuple):
    """A channel, a chat on it, and perhaps a thread in that."""

    channel: str
    chat: str
    thread: str = ""
    group: bool = False
    """Several people can read it."""

    @classmethod
    def of(cls, row: SessionRow) -> "Conversation":
        return cls(row.channel, row.chat, row.thread, row.in_group)


def new_session(
    conversation: Conversation, user: User, account: str, workspace: Path, schedule: str = ""
) -> SessionRow:
    """Return the row of a session that a user begins, or one of their schedules. It is not stored yet."""
    kind: SessionKind = "scheduled" if schedule else "local" if conversation.channel == LOCAL else "chat"
    return SessionRow(
        secrets.token_hex(6),
        conversation.channel,
        conversation.chat,
        str(workspace),
        time.time(),
        schedule=schedule,
        kind=kind,
        user=user.id,
        account=account,
        thread=conversation.thread,
        in_group=conversation.group,
    )


def new_local_session(workspace: Path) -> SessionRow:
    """Return the row of a session that the owner begins at this machine, in a conversation of its own."""
    return new_session(Conversation(LOCAL, secrets.token_hex(6)), OWNER, "", workspace)


def worker_session(session: str, lead: SessionRow, workspace: Path) -> SessionRow:
    """Return the row of a worker's session. It has its lead's user, and no chat."""
    return SessionRow(
        session, lead.channel, "", str(workspace), time.time(), kind="worker", parent=lead.id, user=lead.user
    )
