"""The store of one machine: a file, with nothing to set up."""

import contextlib
import fcntl
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from sqlalchemy import Connection

from athlete.settings.language import say
from athlete.store import reserve

LOCK_PATIENCE = 10  # seconds that a transaction waits for another process


class Sqlite:
    """The `Backend` for a SQLite file, or for a database in memory."""

    dialect = "sqlite://"
    clustered = False
    largest_group = 64

    def __init__(self, file: Path | None) -> None:
        """Without a file, the database is in memory."""
        self.file, self.lasting = file, bool(file)

    def __str__(self) -> str:
        return str(self.file or ":memory:")

    def connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            str(self), timeout=LOCK_PATIENCE, isolation_level="IMMEDIATE", check_same_thread=False
        )
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON")
        connection.execute("PRAGMA wal_autocheckpoint=128")  # a log that is reused syncs faster than one that grows
        connection.execute("PRAGMA secure_delete=ON")  # not every build of SQLite overwrites what is deleted
        return connection

    def reader(self) -> sqlite3.Connection | None:
        return sqlite3.connect(self.file, timeout=0, check_same_thread=False) if self.file else None

    def opening(self) -> contextlib.AbstractContextManager[object]:
        return _alone_with(self.file) if self.file else contextlib.nullcontext()

    def begin_migration(self, db: Connection) -> None:
        db.exec_driver_sql("BEGIN IMMEDIATE")  # sqlite3 would commit each CREATE by itself

    def empty_log(self, db: Connection) -> None:
        db.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").close()

    def make_room(self, cause: BaseException) -> bool:
        full = getattr(cause, "sqlite_errorname", "").startswith(("SQLITE_FULL", "SQLITE_IOERR"))
        return bool(full and self.file and reserve.drop_ballast(self.file.parent, reserve.BALLAST))

    def explain(self, cause: BaseException) -> str:
        damaged = getattr(cause, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
        return say("store_damaged" if damaged else "store_failed", file=self, cause=cause)


@contextlib.contextmanager
def _alone_with(file: Path) -> Iterator[None]:
    """Make the file if need be, and keep other processes from opening it, so that only one switches it to WAL."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    reserve.drop_ballast(file.parent)
    if not file.exists():
        file.touch(mode=0o600)
    with file.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
