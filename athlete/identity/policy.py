"""The one place that decides what a user gets in a conversation, and who may answer or stop a task."""

from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from athlete.identity.conversations import Conversation
from athlete.identity.users import OWNER, Allowlist, User, service_of, user_behind
from athlete.store.schedules import Schedule
from athlete.store.store import EXPIRING, SessionRow

PRIVATE_WORKSPACES = "workspaces"
"""The folder of the state that holds the workspaces of guests and of groups."""


class Rights(NamedTuple):
    """What a session may use. Its workers have the same."""

    memory: str
    """The name of the memory that it reads and adds to."""
    owners_tools: bool
    """It has the MCP servers, which act with the owner's accounts, and the owner's own AGENTS.md."""
    may_leave_sandbox: bool
    """A command can be approved to run outside the sandbox."""


def sender_in(channel: Allowlist, conversation: Conversation, account: str) -> User | None:
    """Return the user who has an account, if they are served in this conversation."""
    if conversation.group and conversation.chat not in channel.allowed_groups:
        return None
    return user_behind(channel, account)


def is_served(channel: Allowlist, row: SessionRow) -> bool:
    """Whether a session may go on: its group is still served, or else its user is, in the same role."""
    if row.in_group:
        return row.chat in channel.allowed_groups
    return sender_in(channel, Conversation.of(row), row.account) == User(row.user)


def workspace_for(conversation: Conversation, user: User, project: Path, state: Path) -> Path:
    """Return the folder that a new session works in: the project for the owner alone, and otherwise a private one."""
    space = _space(conversation, user)
    return project if space == OWNER.id else state / PRIVATE_WORKSPACES / space


def rights_of(row: SessionRow) -> Rights:
    """Return what a session may use. In a group nobody's private things are in reach, not even for the owner."""
    space = _space(Conversation.of(row), User(row.user))
    return Rights(space, owners_tools=space == OWNER.id, may_leave_sandbox=space == OWNER.id)


def hidden_from(row: SessionRow, project: Path) -> tuple[Path, ...]:
    """Return the folders that a session must not see, even where their surroundings can be read."""
    return () if rights_of(row).memory == OWNER.id else (project,)


def budget_of(user: User, day: str) -> str:
    """Return the mark that adds up a user's tokens on a day, over all channels and conversations."""
    return f"{EXPIRING}tokens:{user.id}:{day}"


def addressee_of(asker: User, *, raises_daily_limit: bool) -> User:
    """Return who is asked a task's question: whoever gave the task, but for more of the owner's money the owner."""
    return OWNER if raises_daily_limit else asker


def may_act_for(sender: User, user: User) -> bool:
    """Whether someone may answer a question that is put to a user."""
    return sender == user or sender.role == "owner"


def may_control(row: SessionRow, sender: User, asker: User) -> bool:
    """Whether someone in a session's conversation may steer, stop or undo a task that `asker` gave there.

    In a private chat that is whoever can write there.
    """
    return not row.in_group or may_act_for(sender, asker)


def may_cancel(row: SessionRow, sender: User, account: str, schedule: Schedule) -> bool:
    """Whether someone with this account may cancel one of their conversation's schedules."""
    return not row.in_group or sender.role == "owner" or account == schedule.account


def _space(conversation: Conversation, user: User) -> str:
    """The name of the workspace and memory: a group's own, or else the user's."""
    if conversation.group:
        return quote(f"{service_of(conversation.channel)}.group-{conversation.chat}", safe="@")
    return user.id
