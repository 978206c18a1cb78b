"""The one exception to an append-only journal: rewriting events in place, so that what a user forgets is gone."""

from collections.abc import Callable, Mapping

from sqlalchemy import Connection, select

from athlete.store import memory_index
from athlete.store.schema import journal, sessions
from athlete.store.store import SessionRow, Store


async def sessions_holding(store: Store, event: bytes) -> set[str]:
    """Return the sessions in whose journal this very event stands."""
    return await store.run(lambda db: set(db.scalars(select(journal.c.session).where(journal.c.event == event))))


async def rewrite(store: Store, row: SessionRow, events: Mapping[int, bytes], erase: Callable[[str], str]) -> None:
    """Replace these events, and pass the session's title and what can be recalled of it through `erase`, as one."""

    def work(db: Connection) -> None:
        for position, event in events.items():
            db.execute(journal.update().filter_by(session=row.id, position=position).values(event=event))
        count = sessions.c.erasures + 1
        db.execute(sessions.update().filter_by(id=row.id).values(title=erase(row.title), erasures=count))
        memory_index.reword(db, row.id, erase)

    await store.run(work)


async def leave_no_trace(store: Store) -> None:
    """Make the database's files drop what was erased or deleted."""
    await store.run(memory_index.purge)
    await store.run(store.backend.empty_log)
