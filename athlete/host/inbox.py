"""Defines the items that wait in a session's inbox, and reads them."""

import msgspec

from athlete.agent.session import Session
from athlete.host.channel import Inbound
from athlete.identity.users import User
from athlete.journal.events import Event, JobEnded, Tagged
from athlete.settings.language import language, language_of
from athlete.store.store import SessionRow
from athlete.workspace.snapshots.restoring import Choice


class InboxMessage(Tagged, frozen=True, tag="Letter"):
    """A user's message, as it waits for its session."""

    channel: str
    message: Inbound
    at: float
    position: int | None = None
    """How long the session's journal was when it came. It can only answer a question that was in there."""
    sender: str = ""
    """The user who wrote it. Without one, it is the session's own."""
    front: str = ""
    """For a message from this machine, the front that it came through."""


class Stop(Tagged, frozen=True, tag="Stop"):
    """The task is to end."""

    at: float
    quiet: bool = False
    """Say nothing if there is nothing to stop."""


class LeadEvents(Tagged, frozen=True, tag="Told"):
    """Events that a lead sends for its worker to record."""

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
    sender: str = ""
    """The user who asks. Without one, it is the session's own."""

    @property
    def choice(self) -> Choice:
        """What to do about files that may hold someone else's work."""
        if self.force:
            return "force"
        return "keep" if self.keep else "ask"


Item = InboxMessage | Stop | LeadEvents | Undo | JobEnded
_decode = msgspec.json.Decoder[Item](Item).decode


def addressed(row: SessionRow, item: Item) -> tuple[str, bytes]:
    """Return an item as the store takes it, after the id of its session."""
    return row.id, msgspec.json.encode(item)


async def waiting(session: Session) -> dict[int, Item]:
    """Return a session's inbox, by row, in order."""
    return {row: _decode(body) for row, body in await session.services.store.inbox(session.row.id)}


def sender_of(session: Session, item: InboxMessage | Undo) -> User:
    """Return the user whom an item comes from."""
    return User(item.sender or session.row.user)


def language_for(session: Session, message: Inbound | None = None) -> str:
    """Return the language to answer in: the one that is set, or else the one that the user writes."""
    written, app = (language_of(message.text), message.language) if message else ("", "")
    return session.services.settings.language or written or session.state.language or app or language.get()
