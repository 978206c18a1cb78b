"""Adds and looks up cluster jobs. Each has a key, such as a session, and one per key runs at a time."""

from collections.abc import Sequence

from sqlalchemy import text

from athlete.store.database import Database

_OPEN = "SELECT FROM procrastinate_jobs WHERE status IN ('todo', 'doing') AND lock"
_ENSURE = text(
    f"SELECT athlete_enqueue(:queue, key) FROM unnest(CAST(:keys AS text[])) AS key WHERE NOT EXISTS ({_OPEN} = key)"
)
_EXIST = text(f"SELECT EXISTS ({_OPEN} = ANY(:keys))")
_NEGLECTED = text("""
    SELECT count(DISTINCT lock) FROM procrastinate_jobs AS job
    WHERE queue_name = md5(:queue) AND status = 'todo' AND attempts = 0
    AND NOT EXISTS (SELECT FROM procrastinate_jobs WHERE queue_name = job.queue_name AND status = 'doing')
    AND EXISTS (SELECT FROM procrastinate_events WHERE job_id = job.id AND at < now() - interval '5 seconds')
""")


async def ensure(store: Database, queue: str, keys: Sequence[str]) -> None:
    """Give each key a cluster job, unless it has one. An item in an inbox brings its own."""
    await store.run(lambda db: db.execute(_ENSURE, {"queue": queue, "keys": list(keys)}).all())


async def exist(store: Database, keys: Sequence[str]) -> bool:
    """Return whether any of these keys has a cluster job that waits or runs."""
    return await store.run(lambda db: bool(db.scalar(_EXIST, {"keys": list(keys)})))


async def neglected(store: Database, queue: str) -> int:
    """Return how many keys have been waiting in a queue that nobody works on."""
    return await store.run(lambda db: int(db.scalar(_NEGLECTED, {"queue": queue})))
