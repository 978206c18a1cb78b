"""What the rest of the program asks of the database. Bodies and events are opaque bytes here."""

import time
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

from msgspec import Struct, structs
from sqlalchemy import Connection, bindparam, func, select, text, union
from sqlalchemy.exc import IntegrityError

from athlete.errors import AthleteError
from athlete.settings.language import say
from athlete.store import memory_index
from athlete.store.database import Database, transaction
from athlete.store.memory_index import Passage
from athlete.store.schema import changes, inbox, journal, marks, outbox, seen, sessions

LOCAL = "terminal"
"""The channel of the sessions that the owner begins at this machine, through any front."""

SHARED = ""
"""Stands for a channel in the marks that belong to none, such as a user's budget."""

EXPIRING = "~"
"""Starts the name of a mark that is dropped after some days."""

SessionKind = Literal["chat", "local", "scheduled", "worker"]
DeliveryState = Literal["pending", "held", "failed"]


class StalePosition(AthleteError):
    """Another process has appended to this journal since it was read."""


class SessionRow(Struct, frozen=True):
    """What is known of a session without reading its journal."""

    id: str
    channel: str
    chat: str
    workspace: str
    created: float
    title: str = ""
    status: str = "new"
    updated: float = 0
    archived: bool = False
    schedule: str = ""
    """The schedule that began it, if any. Such a session is never its chat's current one."""
    erasures: int = 0
    """How often something has been erased from its journal. Whoever has read that before has to read it again."""
    kind: SessionKind = "chat"
    parent: str = ""
    """For a worker, the session that it works for."""
    user: str = ""
    """The user who began it."""
    account: str = ""
    """That user's id on the channel."""
    thread: str = ""
    addressee: str = ""
    """The user whose answer it waits for, if it does."""
    in_group: bool = False


class Mail(NamedTuple):
    """A message for the outbox, on its session's channel."""

    chat: str
    thread: str
    body: bytes


class OutboxRow(Struct, frozen=True):
    """A message that has not been delivered yet."""

    id: int
    session: str
    channel: str
    chat: str
    body: bytes
    parts_sent: int
    state: DeliveryState
    problem: str
    thread: str = ""


class Intake(Struct, frozen=True):
    """All that one message from a channel causes."""

    session: SessionRow
    """Created if it is new. It gets the replies."""
    inbox: Sequence[tuple[str, bytes]] = ()
    """Each body, after the session that it is for."""
    replies: Sequence[bytes] = ()
    memories: Sequence[Passage] = ()


_SESSION = select(sessions).where(sessions.c.id == bindparam("session"))
_LATEST = (
    select(sessions)
    .filter_by(channel=bindparam("channel"), chat=bindparam("chat"), thread=bindparam("thread"), schedule="")
    .order_by(sessions.c.created.desc())
    .limit(2)
)
_BEGIN = sessions.insert()
_TOUCH = sessions.update().where(sessions.c.id == bindparam("session"))
_SEE = text("INSERT INTO seen VALUES (:channel, :key, :at) ON CONFLICT DO NOTHING")
_EVENTS = (
    select(journal.c.at, journal.c.event)
    .where(journal.c.session == bindparam("session"), journal.c.position >= bindparam("start"))
    .order_by(journal.c.position)
    .limit(bindparam("most"))
)
_APPEND = journal.insert()
_LENGTH = select(func.max(journal.c.position)).where(journal.c.session == bindparam("session"))
_CHANGE = changes.insert().inline()
_INBOX = select(inbox.c.id, inbox.c.body).where(inbox.c.session == bindparam("session")).order_by(inbox.c.id)
_PUT = inbox.insert().inline()
_TAKE = inbox.delete().where(inbox.c.id == bindparam("taken"))
_OUTBOX = (
    select(outbox)
    .where(outbox.c.channel == bindparam("channel"), outbox.c.chat == bindparam("chat"), outbox.c.state != "failed")
    .order_by(outbox.c.id)
)
_QUEUE = outbox.insert().inline()
_SENT = outbox.delete().where(outbox.c.id == bindparam("sent"))
_MARK = select(marks.c.value).where(marks.c.channel == bindparam("of"), marks.c.name == bindparam("mark"))
_UPSERT = "INSERT INTO marks VALUES (:of, :mark, :value, :at) ON CONFLICT (channel, name) DO UPDATE SET"
_SET = text(f"{_UPSERT} value = excluded.value, at = excluded.at")
_COUNT = text(f"{_UPSERT} value = CAST(CAST(marks.value AS BIGINT) + CAST(excluded.value AS BIGINT) AS TEXT)")
_OFFER = text(f"{_UPSERT} value = marks.value")


class Store(Database):
    """Sessions with their inboxes and journals, the outbox, and marks, which are small named values."""

    async def session(self, session: str) -> SessionRow | None:
        """Return the row of the session with this id, if there is one."""
        return next(map(session_row, await self.look(_SESSION, session=session)), None)

    async def current_session(self, channel: str, chat: str, thread: str = "") -> SessionRow | None:
        """Return the session that a conversation's next message goes to, if it has one."""
        row = next(map(session_row, await self.look(_LATEST, channel=channel, chat=chat, thread=thread)), None)
        return None if not row or row.archived or row.id == await self.mark(channel, _left_mark(row)) else row

    @transaction
    def waiting_for(self, db: Connection, user: str, channel: str) -> list[SessionRow]:
        """Return the sessions on a channel that wait for this user, and are not theirs alone. The oldest come first."""
        query = select(sessions).filter_by(status="waiting", channel=channel, addressee=user, parent="")
        query = query.where((sessions.c.user != user) | sessions.c.in_group).order_by(sessions.c.updated)
        return [SessionRow(*row) for row in db.execute(query)]

    @transaction
    def latest_sessions(
        self, db: Connection, workspace: str | None, most: int | None, archived: bool = False
    ) -> list[SessionRow]:
        """Return the leads' sessions of one workspace or of all, the latest first."""
        leads = select(sessions).where(sessions.c.parent == "", sessions.c.archived == archived)
        query = leads.order_by(sessions.c.updated.desc()).limit(most)
        return [SessionRow(*row) for row in db.execute(query.filter_by(workspace=workspace) if workspace else query)]

    @transaction
    def all_sessions(self, db: Connection, workspace: str | None = None) -> list[SessionRow]:
        """Return every session of one workspace or of all, with workers' and archived ones."""
        query = select(sessions).filter_by(workspace=workspace) if workspace else select(sessions)
        return [SessionRow(*row) for row in db.execute(query)]

    @transaction
    def family(self, db: Connection, session: str) -> list[str]:
        """Return the ids of a session, its workers' sessions, and theirs."""
        found = [session]
        for lead in found:
            found += db.scalars(select(sessions.c.id).filter_by(parent=lead))
        return found

    @transaction
    def set_archived(self, db: Connection, session: str, archived: bool) -> None:
        db.execute(sessions.update().filter_by(id=session).values(archived=archived))

    @transaction
    def delete(self, db: Connection, family: Sequence[str]) -> None:
        """Remove a lead's session and its workers', with their journals, inboxes and mail."""
        lead = next(map(session_row, db.execute(_SESSION, {"session": family[0]}).fetchall()), None)
        if lead and not lead.schedule:
            latest = [row[0] for row in db.execute(_LATEST, _place(lead))]
            if latest[0] == lead.id and latest[1:]:
                _mark(db, lead.channel, {_left_mark(lead): latest[1]})
        for column in (journal.c.session, changes.c.session, inbox.c.session, outbox.c.session, sessions.c.id):
            db.execute(column.table.delete().where(column.in_(family)))
        memory_index.unindex(db, family)

    @transaction
    def sessions_with_work(self, db: Connection, channel: str) -> list[SessionRow]:
        """Return a channel's sessions that are at work, or have something in their inbox."""
        due = union(select(inbox.c.session), select(sessions.c.id).filter_by(status="working"))
        rows = [SessionRow(*row) for row in db.execute(select(sessions).where(sessions.c.id.in_(due)))]
        return [row for row in rows if row.channel == channel]

    @transaction
    def accept(self, db: Connection, channel: str, key: str, intake: Intake, new_marks: Mapping[str, str]) -> bool:
        """Keep a message, together with the channel's marks. False if this key was accepted before."""
        if not db.execute(_SEE, {"channel": channel, "key": key, "at": time.time()}).rowcount:
            return False
        _mark(db, channel, new_marks)
        take_in(db, intake)
        return True

    async def inbox(self, session: str) -> list[tuple[int, bytes]]:
        """Return the id and body of each item that waits for a session, in order."""
        return [(row, body) for row, body in await self.look(_INBOX, session=session)]

    async def events(self, session: str, start: int, most: int) -> list[tuple[float, bytes]]:
        """Return up to `most` events from position `start`, with their times. Large reads run on the thread."""
        if not await self.look(_EVENTS, session=session, start=start, most=1):
            return []
        return await self.run(lambda db: list(db.execute(_EVENTS, {"session": session, "start": start, "most": most})))

    async def length(self, session: str) -> int:
        """Return how many events a session's journal has."""
        ((last,),) = await self.look(_LENGTH, session=session)
        return 0 if last is None else last + 1

    async def append(
        self,
        session: SessionRow,
        position: int,
        events: Sequence[bytes],
        taken: Sequence[int] = (),
        replies: Sequence[bytes] = (),
        counts: Mapping[str, int] | None = None,
        onward: Intake | None = None,
        recallable: Sequence[Passage] = (),
        changing: Mapping[int, bool] | None = None,
        mail: Sequence[Mail] = (),
    ) -> None:
        """Append at `position`, take rows out of the inbox, queue replies and update the session's row, as one.

        `replies` go to its own conversation, and `mail` wherever it says. `counts` are added to shared marks.
        `changing` has the position of each event that changes files, and whether it takes a change back.
        """

        def work(db: Connection) -> None:
            _extend(db, session, position, events)
            indexed = {name: getattr(session, name) for name in ("title", "status", "updated", "addressee")}
            db.execute(_TOUCH, {"session": session.id, **indexed})
            for at, undoes in (changing or {}).items():
                db.execute(_CHANGE, {"session": session.id, "position": at, "undoes": undoes})
            for each in taken:
                db.execute(_TAKE, {"taken": each})
            _queue(db, session, replies, mail)
            memory_index.write(db, recallable)
            for name, more in (counts or {}).items():
                _count(db, SHARED, name, more)
            if onward:
                take_in(db, onward)

        try:
            await self.run(work)
        except StalePosition:
            # If the answer to a commit is lost, the second try meets the rows of the first.
            if not events or await self.events(session.id, position, 1) != [(session.updated, events[0])]:
                raise

    async def memories(self, user: str) -> list[Passage]:
        """Return a user's facts and lessons, the oldest first."""
        return [Passage(*row) for row in await self.look(memory_index.MEMORIES, user=user)]

    @transaction
    def write_passages(self, db: Connection, written: Sequence[Passage]) -> None:
        """Add, replace or delete passages, as `memory_index.write` does."""
        memory_index.write(db, written)

    @transaction
    def search(self, db: Connection, user: str, sought: Sequence[str], most: int) -> list[Passage]:
        """Return a user's best memories for these terms, then their best messages: up to `most` of each."""
        return memory_index.search(db, user, sought, most)

    @transaction
    def put(self, db: Connection, session: str, body: bytes) -> None:
        """Add to an inbox what comes from no channel."""
        db.execute(_PUT, {"session": session, "body": body})

    @transaction
    def queue(self, db: Connection, session: SessionRow, reply: bytes) -> None:
        """Put a reply for a session's conversation into the outbox."""
        _queue(db, session, [reply])

    @transaction
    def chats_with_mail(self, db: Connection, channel: str) -> list[str]:
        """Return a channel's chats whose mail is ready to be sent."""
        return list(db.scalars(select(outbox.c.chat).filter_by(channel=channel, state="pending").distinct()))

    async def mail(self, channel: str, chat: str) -> list[OutboxRow]:
        """Return a chat's outbox in order, without what was given up."""
        return [OutboxRow(*row) for row in await self.look(_OUTBOX, channel=channel, chat=chat)]

    @transaction
    def undelivered(self, db: Connection, session: str) -> list[OutboxRow]:
        """Return all of a session's mail that is still in the outbox, also what was given up."""
        return [OutboxRow(*row) for row in db.execute(select(outbox).filter_by(session=session).order_by(outbox.c.id))]

    @transaction
    def delivered(self, db: Connection, row: int) -> None:
        """Take a message that was sent out of the outbox."""
        db.execute(_SENT, {"sent": row})

    @transaction
    def count(self, db: Connection, channel: str, name: str, more: int) -> None:
        """Add to a mark that holds a number."""
        _count(db, channel, name, more)

    @transaction
    def update_mail(self, db: Connection, row: OutboxRow) -> None:
        """Save how far a message's delivery has come, and its problem if it has one."""
        update = outbox.update().filter_by(id=row.id)
        db.execute(update.values(body=row.body, parts_sent=row.parts_sent, state=row.state, problem=row.problem))

    async def mark(self, channel: str, name: str) -> str:
        """Return a mark, such as a channel's cursor. Empty if it was never set."""
        return "".join(value for (value,) in await self.look(_MARK, of=channel, mark=name))

    @transaction
    def set_marks(self, db: Connection, channel: str, new_marks: Mapping[str, str]) -> None:
        _mark(db, channel, new_marks)

    @transaction
    def first_mark(self, db: Connection, channel: str, name: str, value: str) -> str:
        """Set a mark unless it has been set, and return what it is."""
        db.execute(_OFFER, {"of": channel, "mark": name, "value": value, "at": time.time()})
        return str(db.execute(_MARK, {"of": channel, "mark": name}).fetchall()[0][0])

    @transaction
    def forget(self, db: Connection, before: float) -> None:
        """Drop the message keys and the expiring marks from before this time."""
        db.execute(marks.delete().where(marks.c.at < before, marks.c.name.startswith(EXPIRING)))
        db.execute(seen.delete().where(seen.c.at < before))


def session_row(row: Sequence[Any]) -> SessionRow:
    return SessionRow(*row)


def take_in(db: Connection, intake: Intake) -> None:
    """Write an intake within a transaction: its session if that is new, its items, replies and memories."""
    row = intake.session
    if not db.execute(_SESSION, {"session": row.id}).fetchall():
        # A chat's current session is its newest, so a new one has to come last even if the clock has gone back.
        earlier = map(session_row, db.execute(_LATEST, _place(row)).all() if row.chat else ())
        created = max([row.created, *(each.created + 0.001 for each in earlier if not row.schedule)])
        db.execute(_BEGIN, structs.asdict(row) | {"created": created, "updated": row.created})
    for session, body in intake.inbox:
        db.execute(_PUT, {"session": session, "body": body})
    _queue(db, intake.session, intake.replies)
    memory_index.write(db, intake.memories)


def _extend(db: Connection, session: SessionRow, position: int, events: Sequence[bytes]) -> None:
    try:
        for at, event in enumerate(events, position):
            db.execute(_APPEND, {"session": session.id, "position": at, "at": session.updated, "event": event})
        stale = not events and bool(
            db.execute(_EVENTS, {"session": session.id, "start": position, "most": 1}).fetchall()
        )
    except IntegrityError:
        stale = True
    if stale:
        raise StalePosition(say("stale_position", session=session.id))


def _queue(db: Connection, session: SessionRow, replies: Sequence[bytes], mail: Sequence[Mail] = ()) -> None:
    for each in [*(Mail(session.chat, session.thread, body) for body in replies), *mail]:
        db.execute(_QUEUE, {"session": session.id, "channel": session.channel, **each._asdict()})


def _place(row: SessionRow) -> dict[str, str]:
    return {"channel": row.channel, "chat": row.chat, "thread": row.thread}


def _left_mark(row: SessionRow) -> str:
    """Return the mark of a conversation whose current session was deleted.

    It names the one before, which had been left.
    """
    return f"left:{row.chat} {row.thread}".strip()


def _count(db: Connection, channel: str, name: str, more: int) -> None:
    """Add to a mark that holds a number."""
    db.execute(_COUNT, {"of": channel, "mark": name, "value": str(more), "at": time.time()})


def _mark(db: Connection, channel: str, new_marks: Mapping[str, str]) -> None:
    for name, value in new_marks.items():
        db.execute(_SET, {"of": channel, "mark": name, "value": value, "at": time.time()})
