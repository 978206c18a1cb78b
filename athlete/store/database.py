"""Opens the database, brings it up to date, and runs transactions off the event loop."""

import asyncio
import functools
import logging
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import sqlalchemy
from sqlalchemy import Connection
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, ProgrammingError

from athlete.errors import AthleteError
from athlete.settings.language import say
from athlete.store.schema import REVISION

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")
D = TypeVar("D", bound="Database")


class StoreError(AthleteError):
    """The database is full, locked, damaged or out of reach."""


class Backend(Protocol):
    """What differs between SQLite and Postgres. As a text, it is the database's name, without any password."""

    dialect: str
    lasting: bool
    """What is stored outlives the process."""
    clustered: bool
    """Workers run the chats' sessions."""

    def connect(self) -> Any:
        """A new connection of the driver."""

    def opening(self) -> AbstractContextManager[object]:
        """Held while the database is opened."""

    def begin_migration(self, db: Connection) -> None:
        """Keep other processes from migrating too, and have the changes commit as one."""

    def explain(self, cause: BaseException) -> str: ...


class Database:
    """One connection on one thread, so transactions run in the order they were asked for."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.patient = False
        """A service waits out a full disk, a lock or a restart, since it may hold a result that it cannot get again."""
        self._thread = ThreadPoolExecutor(1, "store")
        engine = sqlalchemy.create_engine(backend.dialect, creator=backend.connect, poolclass=sqlalchemy.NullPool)
        try:
            with backend.opening():
                self._db = engine.connect()
                self._transact(self._migrate)
        except (OSError, DBAPIError) as error:
            raise self._failure(error) from None

    async def run(self, work: Callable[[Connection], T]) -> T:
        failures = 0
        while True:
            try:
                return await asyncio.get_running_loop().run_in_executor(self._thread, self._transact, work)
            except DBAPIError as error:
                failures += 1
                if error.connection_invalidated and failures == 1:  # the server may be back already
                    continue
                if not self.patient or isinstance(error, DataError | IntegrityError | ProgrammingError):
                    raise self._failure(error) from None
                if failures % 60 == 2:
                    log.warning(say("trying_again", cause=self._failure(error), seconds=1))
            await asyncio.sleep(1 if failures > 1 else 0)

    def close(self) -> None:
        self._thread.shutdown()
        self._db.close()

    def _transact(self, work: Callable[[Connection], T]) -> T:
        try:
            with self._db.begin():
                return work(self._db)
        except DBAPIError:
            if not self._db.invalidated:
                self._db.connection.rollback()  # a commit that failed leaves its transaction open
            raise

    def _failure(self, error: Exception) -> StoreError:
        return StoreError(self.backend.explain(getattr(error, "orig", error)))

    def _migrate(self, db: Connection) -> None:
        versioned = sqlalchemy.inspect(db).has_table("alembic_version")
        found = db.exec_driver_sql("SELECT version_num FROM alembic_version").scalar() if versioned else None
        if found == REVISION:
            return
        if found and found > REVISION:
            raise StoreError(say("store_too_new", file=self.backend))
        self.backend.begin_migration(db)
        from alembic import command, config

        scripts = config.Config(attributes={"connection": db})
        scripts.set_main_option("script_location", "athlete.store:migrations")
        command.upgrade(scripts, REVISION)


def transaction(
    method: Callable[Concatenate[D, Connection, P], T],
) -> Callable[Concatenate[D, P], Coroutine[Any, Any, T]]:
    """Turn a method that takes a connection into one that is awaited, and commits whole or not at all."""

    async def call(self: D, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.run(lambda db: method(self, db, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call
