"""Tells the fronts of this process what sessions do: their events, their streamed text and their messages."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from athlete.agent.session import Session
from athlete.host.channel import Outbound
from athlete.identity.conversations import Conversation
from athlete.journal.events import Event
from athlete.store.store import SessionRow

log = logging.getLogger(__name__)


class Recorded(NamedTuple):
    """An event is in the journal of a session, or of one of its workers."""

    session: Session
    event: Event


class Streamed(NamedTuple):
    """The model's reply so far, in place of the last such text. It is not final, and is empty once the reply is."""

    session: Session
    text: str


class Delivered(NamedTuple):
    """A message for the owner at this machine, such as an answer, or the reply to a command."""

    chat: str
    message: Outbound


Update = Recorded | Streamed | Delivered
Listener = Callable[[Update], None]


@dataclass(eq=False)
class Subscription:
    """One listener's place in one session. Without a session, it hears of all that this process does."""

    listener: Listener
    row: SessionRow | None = None
    position: int = 0
    """That of the next event which the listener has not had."""

    def tell(self, update: Update) -> None:
        """Call the listener. Its mistakes must not reach the task, or the other listeners."""
        try:
            self.listener(update)
        except Exception:
            log.exception("a subscriber failed")


class Subscribers:
    """The subscriptions of one process."""

    def __init__(self) -> None:
        self.all: list[Subscription] = []

    def publish_events(self, session: Session, start: int, events: Sequence[Event], *, recorded_here: bool) -> None:
        """Pass on the events from position `start`. Those of other processes go only to the session's own followers."""
        for each in list(self.all):
            if each.row and each.row.id == session.row.id:
                fresh = events[max(each.position - start, 0) :]
                each.position = max(each.position, start + len(events))
            elif recorded_here and (not each.row or Conversation.of(each.row) == Conversation.of(session.root.row)):
                fresh = events
            else:
                continue
            for event in fresh:
                each.tell(Recorded(session, event))

    def publish_message(self, chat: str, message: Outbound) -> None:
        """Pass a delivered message to those who follow its chat, or everything."""
        for each in list(self.all):
            if not each.row or each.row.chat == chat:
                each.tell(Delivered(chat, message))
