"""Queries across all sessions, for the dashboard."""

from collections.abc import Collection

from sqlalchemy import func, or_, select, union

from athlete.store.schema import journal, outbox, sessions
from athlete.store.store import OutboxRow, SessionRow, Store

RECENT = 50  # sessions that have ended, but may have left a server running


async def waiting_first(store: Store, skipped: int, most: int) -> list[SessionRow]:
    """Return a page of the leads' sessions: those that wait for an answer, and then the latest."""
    leads = select(sessions).where(sessions.c.parent == "", ~sessions.c.archived)
    query = leads.order_by(sessions.c.status != "waiting", sessions.c.updated.desc()).offset(skipped).limit(most)
    return await store.run(lambda db: [SessionRow(*row) for row in db.execute(query)])


async def troubled_mail(store: Store, most: int) -> list[OutboxRow]:
    """Return the latest messages that met a problem on their way out."""
    query = select(outbox).where(outbox.c.problem != "").order_by(outbox.c.id.desc()).limit(most)
    return await store.run(lambda db: [OutboxRow(*row) for row in db.execute(query)])


async def recent_events(store: Store, tags: Collection[str]) -> list[tuple[str, bytes]]:
    """Return the events with these tags in the open and the latest sessions, each after its session's id."""
    openings = [f'{{"type":"{tag}"'.encode() for tag in tags]
    is_wanted = or_(*(func.substr(journal.c.event, 1, len(each)) == each for each in openings))
    latest = select(sessions.c.id).order_by(sessions.c.updated.desc()).limit(RECENT).subquery()
    recent = union(select(latest.c.id), select(sessions.c.id).where(sessions.c.status.in_(("working", "waiting"))))
    query = (
        select(journal.c.session, journal.c.event)
        .where(journal.c.session.in_(recent), is_wanted)
        .order_by(journal.c.session, journal.c.position)
    )
    return await store.run(lambda db: [(row.session, row.event) for row in db.execute(query)])
