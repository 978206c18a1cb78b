"""Opens the database, brings it up to date, and runs transactions off the event loop."""

import asyncio
import contextlib
import functools
import logging
from collections import deque
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from typing import Any, Concatenate, ParamSpec, Protocol, TypeVar

import sqlalchemy
from sqlalchemy import Connection, Executable
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError, ProgrammingError

from athlete.errors import AthleteError
from athlete.retry import RetryPolicy
from athlete.settings.language import say
from athlete.store.schema import REVISION

log = logging.getLogger(__name__)

RETRY = RetryPolicy((0, 1))

P = ParamSpec("P")
T = TypeVar("T")
D = TypeVar("D", bound="Database")

Work = Callable[[Connection], Any]
Outcome = tuple[Any, BaseException | None]


class StoreError(AthleteError):
    """The database is full, locked, damaged or out of reach."""


class Backend(Protocol):
    """What differs between SQLite and Postgres. As a text, it is the database's name, without any password."""

    dialect: str
    lasting: bool
    """What is stored outlives the process."""
    largest_group: int
    """How many transactions may share a commit."""
    clustered: bool
    """Workers run the chats' sessions."""

    def connect(self) -> Any:
        """Open a new connection of the driver."""

    def reader(self) -> Any:
        """Open a second connection, if there can be one whose reads never wait."""

    def opening(self) -> AbstractContextManager[object]:
        """Return a context that is held while the database is opened."""

    def begin_migration(self, db: Connection) -> None:
        """Keep other processes from migrating too, and have the changes commit as one."""

    def empty_log(self, db: Connection) -> None:
        """Drop the earlier states of rows from the database's log, where a client can."""

    def make_room(self, cause: BaseException) -> bool:
        """Free some of the disk if this error means that it is full. False if there is no point in trying again."""

    def explain(self, cause: BaseException) -> str:
        """Word a driver's error for the user."""


class Database:
    """Runs transactions on one connection and one thread, in the order they were asked for.

    On SQLite those that wait commit as one, so a hundred chats wait for the disk hardly longer than one does.
    """

    def __init__(self, backend: Backend, *, patient: bool = False) -> None:
        """A service is `patient`, since it may hold a result that it cannot get again."""
        self.backend, self._patient = backend, patient
        self._thread = ThreadPoolExecutor(1, "store")
        self._asked: deque[tuple[Work, asyncio.Future[Any]]] = deque()
        engine = functools.partial(sqlalchemy.create_engine, backend.dialect, poolclass=sqlalchemy.NullPool)
        try:
            with backend.opening():
                self._db = engine(creator=backend.connect).connect()
                self._transact(self._migrate)
                reader = backend.reader()
                self._reader = engine(creator=lambda: reader).connect() if reader else None
        except (OSError, DBAPIError) as error:
            raise self._failure(error) from None

    async def run(self, work: Callable[[Connection], T]) -> T:
        """Run a function in a transaction on the database's thread, and return its result once that has committed."""
        reconnected = False

        async def attempt() -> T:
            nonlocal reconnected
            result = asyncio.Future[T]()
            self._asked.append((work, result))
            self._thread.submit(self._work_off)
            try:
                return await result
            except DBAPIError as error:
                lost_connection = error.connection_invalidated and not reconnected  # the server may be back already
                reconnected |= lost_connection
                if lost_connection or self.backend.make_room(error.orig or error):
                    return await attempt()
                raise

        try:
            return await RETRY.run(attempt, self._is_worth_waiting, self._report)
        except DBAPIError as error:
            raise self._failure(error) from None

    async def look(self, query: Executable, /, **values: object) -> Sequence[Any]:
        """Return the rows of a query that an index answers at once. On SQLite, that needs no other thread."""
        if self._reader:
            with contextlib.suppress(DBAPIError):  # the thread knows what to do about it
                return self._reader.execute(query, values).all()
        return await self.run(lambda db: db.execute(query, values).all())

    @property
    def patient(self) -> bool:
        """Whether it waits out a full disk, a lock or a restart of the server."""
        return self._patient

    def stop_waiting(self) -> None:
        """Let every failure through from now on, so that the process can end."""
        self._patient = False

    def _is_worth_waiting(self, error: Exception) -> bool:
        is_our_fault = isinstance(error, DataError | IntegrityError | ProgrammingError)
        return self._patient and isinstance(error, DBAPIError) and not is_our_fault

    def _report(self, error: Exception, failures: int, pause: float) -> None:
        if failures % 60 == 2:
            log.warning(say("trying_again", cause=self._failure(error), seconds=1))

    def close(self) -> None:
        """Wait for the transactions that were asked for, and close the connections."""
        self._thread.shutdown()
        if self._reader:
            self._reader.close()
        self._db.close()

    def _work_off(self) -> None:
        waiting = [self._asked.popleft() for _ in range(min(len(self._asked), self.backend.largest_group))]
        if group := [(work, result) for work, result in waiting if not result.cancelled()]:
            works, results = zip(*group, strict=True)
            results[0].get_loop().call_soon_threadsafe(_hand_over, results, self._outcomes(works))

    def _outcomes(self, works: Sequence[Work]) -> list[Outcome]:
        """Run a group of transactions as one.

        If one of a group fails, nothing is kept, and each runs again by itself.
        """
        try:
            return self._transact(lambda db: [(work(db), None) for work in works])
        except Exception as error:
            if len(works) == 1:
                return [(None, error)]
            return [self._outcomes([work])[0] for work in works]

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


def _hand_over(results: Sequence[asyncio.Future[Any]], outcomes: Sequence[Outcome]) -> None:
    for result, (value, error) in zip(results, outcomes, strict=True):
        if result.cancelled():
            continue
        if error:
            result.set_exception(error)
        else:
            result.set_result(value)


def transaction(
    method: Callable[Concatenate[D, Connection, P], T],
) -> Callable[Concatenate[D, P], Coroutine[Any, Any, T]]:
    """Turn a method that takes a connection into one that is awaited, and commits whole or not at all."""

    async def call(self: D, /, *args: P.args, **kwargs: P.kwargs) -> T:
        return await self.run(lambda db: method(self, db, *args, **kwargs))

    functools.update_wrapper(call, method)
    return call
