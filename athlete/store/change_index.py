"""The index of the events that change files. Its ids put them in order across sessions, whatever the clock does."""

from collections.abc import AsyncIterator, Collection, Sequence
from functools import partial
from typing import Any

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, Executable, Row, select

from athlete.store.schema import changes, journal, sessions
from athlete.store.store import SessionRow, Store

PAGE = 200  # rows


class Scope(Struct, frozen=True):
    """The sessions of one workspace, or of one chat in it."""

    workspace: str
    channel: str = ""
    chat: str = ""
    thread: str = ""


async def newest_first(store: Store, scope: Scope, *, only_undos: bool) -> AsyncIterator[tuple[SessionRow, int]]:
    """Yield the session and position of each change. A worker's are left out, since its lead records them again."""
    which = [sessions.c.workspace == scope.workspace, sessions.c.parent == ""]
    if scope.chat:
        which += [sessions.c.channel == scope.channel, sessions.c.chat == scope.chat, sessions.c.thread == scope.thread]
    else:
        which.append(~sessions.c.archived)
    if only_undos:
        which.append(changes.c.undoes)
    async for position, *row in _paged(store, [changes.c.position, *sessions.c], which):
        yield SessionRow(*row), position


async def events(store: Store, workspace: str, without: Collection[str]) -> AsyncIterator[bytes]:
    """Yield every stored event that changed files in a workspace, but for those of some sessions."""
    at = (journal.c.session == changes.c.session) & (journal.c.position == changes.c.position)
    which = [sessions.c.workspace == workspace, sessions.c.id.not_in(without), at]
    async for (event,) in _paged(store, [journal.c.event], which):
        yield event


async def _paged(
    store: Store, columns: list[ColumnElement[Any]], which: list[ColumnElement[bool]]
) -> AsyncIterator[Sequence[Any]]:
    whole = select(changes.c.id, *columns).where(changes.c.session == sessions.c.id, *which)
    query = whole = whole.order_by(changes.c.id.desc()).limit(PAGE)
    while rows := await store.run(partial(_all, query)):
        for row in rows:
            yield row[1:]
        query = whole.where(changes.c.id < rows[-1][0])


def _all(query: Executable, db: Connection) -> Sequence[Row[Any]]:
    return db.execute(query).all()
