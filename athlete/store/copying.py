"""Copies a SQLite store, to a backup file or into Postgres."""

import contextlib
import os
import sqlite3
import tempfile
from pathlib import Path

import sqlalchemy
from sqlalchemy import Connection, func, select

from athlete.errors import Declined
from athlete.settings.language import say
from athlete.store import memory_index, schema
from athlete.store.database import Database, StoreError
from athlete.store.sqlite import Sqlite

BATCH = 500  # rows


def back_up(file: Path, target: Path) -> None:
    """Copy the store as it is at one moment, while others go on writing. Nothing is overwritten."""
    if os.path.lexists(target):
        raise Declined(say("backup_in_the_way", path=target))
    source = Sqlite(file)
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        (draft := Path(folder, "draft")).touch(mode=0o600)
        try:
            with contextlib.closing(source.connect()) as live, contextlib.closing(sqlite3.connect(draft)) as copy:
                live.backup(copy)
        except sqlite3.Error as error:
            raise StoreError(source.explain(error)) from None
        draft.rename(target)


async def copy(file: Path, target: Database) -> dict[str, int]:
    """Copy all of a store or nothing, into a Postgres that holds no session. Returns each table's number of rows."""
    source = Sqlite(file)
    Database(source).close()  # brings it up to date
    try:
        with sqlalchemy.create_engine(source.dialect, creator=source.connect).connect() as old:
            try:
                # What a running service wrote after the copy would be left behind.
                old.exec_driver_sql("PRAGMA busy_timeout=0")
                old.exec_driver_sql("PRAGMA locking_mode=EXCLUSIVE")
                old.exec_driver_sql("BEGIN EXCLUSIVE")
                return await target.run(lambda new: _copy_rows(old, new, target))
            finally:
                old.invalidate()
    except sqlalchemy.exc.OperationalError:
        raise Declined(say("store_in_use", file=file)) from None


def _copy_rows(old: Connection, new: Connection, target: Database) -> dict[str, int]:
    target.backend.begin_migration(new)
    if any(new.scalar(select(func.count()).select_from(each)) for each in (schema.sessions, schema.passages)):
        raise Declined(say("database_not_empty", name=target.backend))
    counts = {}
    for table in (*schema.metadata.tables.values(), memory_index.INDEX):  # sessions first, as the inbox refers to them
        counts[table.name] = 0
        for rows in old.execute(select(table)).mappings().partitions(BATCH):
            new.execute(table.insert(), [dict(row) for row in rows])
            counts[table.name] += len(rows)
    for name, last in old.exec_driver_sql("SELECT name, seq FROM sqlite_sequence WHERE seq > 0"):
        new.execute(select(func.setval(func.pg_get_serial_sequence(name, "id"), last)))
    return counts
