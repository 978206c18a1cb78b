"""Users and their roles. A user is a person, and an account is their id on one channel."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol
from urllib.parse import quote

Role = Literal["owner", "guest"]


class User(NamedTuple):
    """A person whom Athlete serves."""

    id: str
    """It is stored with sessions and events, and names the user's memory, budget and private workspace."""

    @property
    def role(self) -> Role:
        return "owner" if self == OWNER else "guest"


OWNER = User("owner")
"""Whoever installed Athlete. They are one user at the terminal and on every channel."""


class Allowlist(Protocol):
    """Whom one channel serves."""

    @property
    def name(self) -> str: ...

    @property
    def allowed(self) -> Sequence[str]: ...

    @property
    def allowed_groups(self) -> Sequence[str]: ...


def owner_account(channel: Allowlist) -> str:
    """Return the owner's account on a channel, which is the first that it allows. Empty if it allows nobody."""
    return next(iter(channel.allowed), "")


def user_behind(channel: Allowlist, account: str) -> User | None:
    """Return the user who has an account, or None for a stranger."""
    if account not in channel.allowed:
        return None
    if account == owner_account(channel):
        return OWNER
    return User(quote(f"{service_of(channel.name)}-{account}", safe="@"))


def service_of(channel_name: str) -> str:
    """Return the service that a channel is on, such as `telegram` for `telegram:123456`."""
    return channel_name.partition(":")[0]
