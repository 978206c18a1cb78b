"""Opens the database, brings it up to date, and runs transactions off the event loop."""

import asyncio
import contextlib
import fcntl
import functools
import logging
import sqlite3
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Concatenate, ParamSpec, TypeVar

import sqlalchemy
from sqlalchemy import Connection
from sqlalchemy.exc import DBAPIError

from athlete.errors import AthleteError
from athlete.settings.language import say
from athlete.store.schema import REVISION

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
D = TypeVar("D", bound="Database")

LOCK_PATIENCE = 10  # seconds that a transaction waits for another process


class StoreError(AthleteError):
    """The database is full, locked or damaged. Nothing of the transaction was kept."""


class Database:
    """One connection on one thread, so transactions run in the order they were asked for."""

    def __init__(self, file: Path | None) -> None:
        self.file = file
        """Without one, the database is in memory."""
        self.patient = False
        """A service waits out a full disk or a lock, since it may hold a result that it cannot get again."""
        self._thread = ThreadPoolExecutor(1, "store")
        self._engine = sqlalchemy.create_engine("sqlite://", creator=self._connect, poolclass=sqlalchemy.StaticPool)
        try:
            with _alone_with(file) if file else contextlib.nullcontext():
                self._db = self._engine.connect()
                self._transact(self._migrate)
        except (OSError, DBAPIError) as error:
            raise self._failure(error) from None

    async def run(self, work: Callable[[Connection], T]) -> T:
        warned = False
        while True:
            try:
                return await asyncio.get_running_loop().run_in_executor(self._thread, self._transact, work)
            except StoreError as error:
                if not self.patient:
                    raise
                if not warned:
                    warned = True
                    log.warning(say("trying_again", cause=error, seconds=1))
                await asyncio.sleep(1)

    def close(self) -> None:
        self._thread.shutdown()
        self._db.close()
        self._engine.dispose()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.file or ":memory:", LOCK_PATIENCE, isolation_level="IMMEDIATE", check_same_thread=False
        )
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA fullfsync=ON")
        connection.execute("PRAGMA secure_delete=ON")  # not every build of SQLite overwrites what is deleted
        return connection

    def _transact(self, work: Callable[[Connection], T]) -> T:
        try:
            with self._db.begin():
                return work(self._db)
        except DBAPIError as error:
            self._db.connection.rollback()  # a commit that failed leaves its transaction open
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> StoreError:
        cause = getattr(error, "orig", error)
        damaged = getattr(cause, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
        return StoreError(say("store_damaged" if damaged else "store_failed", file=self.file, cause=cause))

    def _migrate(self, db: Connection) -> None:
        versioned = sqlalchemy.inspect(db).has_table("alembic_version")
        found = db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() if versioned else None
        if found == REVISION:
            return
        if found and found > REVISION:
            raise StoreError(say("store_too_new", file=self.file))
        from alembic import command, config

        db.exec_driver_sql("BEGIN IMMEDIATE")  # sqlite3 would commit each CREATE by itself
        scripts = config.Config(attributes={"connection": db})
        scripts.set_main_option("script_location", "athlete.store:migrations")
        command.upgrade(scripts, REVISION)


@contextlib.contextmanager
def _alone_with(file: Path) -> Iterator[None]:
    """Two first starts must not both create the tables."""
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not file.exists():
        file.touch(mode=0o600)
    with file.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def transaction(
    method: Callable[Concatenate[D, Connection, P], T],
) -> Callable[Concatenate[D, P], Coroutine[Any, Any, T]]:
    """Turn a method that takes a connection into one that is awaited, and commits whole or not at all."""

    async def call(self: D, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.run(lambda db: method(self, db, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call
