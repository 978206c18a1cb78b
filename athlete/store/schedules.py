"""The schedules. One that is over keeps its row, so that the call which made it cannot make it again."""

from msgspec import Struct, structs
from sqlalchemy import ColumnElement, Connection, and_, bindparam, exists, select, true, union_all

from athlete.store.schema import inbox, outbox, schedules, sessions
from athlete.store.store import Intake, SessionRow, Store, session_row, take_in

_LIVE = schedules.c.due.is_not(None)
_RUNS = (
    select(sessions)
    .filter_by(channel=bindparam("channel"), chat=bindparam("chat"), thread=bindparam("thread"))
    .where(sessions.c.schedule != "")
)
_OPEN_RUNS = union_all(
    _RUNS.filter_by(status="working"),
    _RUNS.filter_by(status="waiting"),
    _RUNS.filter_by(status="new").where(exists().where(inbox.c.session == sessions.c.id)),
)


class Place(Struct, frozen=True):
    """The chat that a schedule belongs to."""

    channel: str
    chat: str
    """Empty at a terminal. What is made there belongs to whoever works in its workspace."""
    workspace: str


class Schedule(Place, frozen=True):
    """A reminder or a task for later."""

    id: str
    prompt: str
    reminder: bool
    cron: str
    zone: str
    language: str
    due: float | None
    """None once it is over."""
    account: str = ""
    """Who made it, on its channel."""
    thread: str = ""
    in_group: bool = False


async def add(store: Store, schedule: Schedule, most: int, told: Intake) -> bool:
    """Keep a schedule, together with what its user is told. False if they have `most` already."""

    def work(db: Connection) -> bool:
        if len(_select(db, _LIVE, _of(schedule))) >= most:
            return False
        db.execute(schedules.insert(), structs.asdict(schedule))
        take_in(db, told)
        return True

    return await store.run(work)


async def find(store: Store, schedule_id: str) -> Schedule | None:
    """Return the schedule of this id, even if it is over."""
    return next(iter(await store.run(lambda db: _select(db, schedules.c.id == schedule_id))), None)


async def live(store: Store, place: Place | None) -> list[Schedule]:
    """Return a place's schedules that are not over, the next one first. Without a place, everyone's."""
    return await store.run(lambda db: _select(db, _LIVE, _of(place)))


async def cancel(store: Store, place: Place | None, schedule_id: str) -> bool:
    """End a schedule. False if this place has no live one of that id."""
    update = schedules.update().where(_LIVE, _of(place), schedules.c.id == schedule_id).values(due=None)
    return await store.run(lambda db: bool(db.execute(update).rowcount))


async def due(store: Store, now: float) -> list[Schedule]:
    """Return the schedules whose time has come."""
    return await store.run(lambda db: _select(db, schedules.c.due <= now))


async def fire(store: Store, schedule: Schedule, following: float | None, intake: Intake) -> bool:
    """Move a schedule on, together with all that its firing causes. False if it has since been fired or cancelled."""

    def work(db: Connection) -> bool:
        update = schedules.update().filter_by(id=schedule.id, due=schedule.due).values(due=following)
        if moved := bool(db.execute(update).rowcount):
            take_in(db, intake)
        return moved

    return await store.run(work)


async def move(store: Store, schedule: Schedule, due: float) -> None:
    """Give a schedule another time, unless it has since been fired or cancelled."""
    update = schedules.update().filter_by(id=schedule.id, due=schedule.due).values(due=due)
    await store.run(lambda db: db.execute(update).rowcount)


async def open_runs(store: Store, channel: str, chat: str, thread: str = "") -> list[SessionRow]:
    """Return the sessions that schedules began in a chat and that have not ended, the latest to change first."""
    rows = map(session_row, await store.look(_OPEN_RUNS, channel=channel, chat=chat, thread=thread))
    return sorted(rows, key=lambda row: -row.updated)


async def answer_is_held(store: Store, schedule_id: str, channel: str, chat: str) -> bool:
    """Return whether mail of one of its runs waits for the user to write again."""
    held = select(outbox.c.session).filter_by(channel=channel, chat=chat, state="held")
    query = select(sessions.c.id).where(sessions.c.id.in_(held), sessions.c.schedule == schedule_id)
    return await store.run(lambda db: bool(db.scalar(query)))


def _of(place: Place | None) -> ColumnElement[bool]:
    if not place:
        return true()
    from_terminal = and_(schedules.c.chat == "", schedules.c.workspace == place.workspace)
    own = and_(schedules.c.channel == place.channel, schedules.c.chat == place.chat)
    return own | from_terminal if place.chat else from_terminal


def _select(db: Connection, *conditions: ColumnElement[bool]) -> list[Schedule]:
    return [Schedule(*row) for row in db.execute(select(schedules).where(*conditions).order_by(schedules.c.due))]
