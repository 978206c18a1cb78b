"""Takes and runs one process's share of the cluster jobs. The queue and the heartbeats are procrastinate's."""

import asyncio
import contextlib
import hashlib
import logging
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from typing import Any, LiteralString, NoReturn, TypeVar

import procrastinate
import psycopg
from procrastinate.exceptions import ConnectorException
from procrastinate.jobs import Job, Status
from procrastinate.manager import JobManager
from psycopg import sql

from athlete.errors import AthleteError
from athlete.retry import RetryPolicy
from athlete.store.database import Backend, StoreError
from athlete.store.postgres import Postgres

log = logging.getLogger(__name__)

T = TypeVar("T")

HEARTBEAT, STALLED, ROUND = 1, 7, 2  # seconds; a dead worker's jobs move on after STALLED and one or two rounds
POLL = 0.1  # seconds; nothing announces that a job's key has come free
AFTER_FAILURE = 2  # seconds
RETRY = RetryPolicy((POLL,))

Handler = Callable[[str, bool], Coroutine[Any, Any, bool]]
"""Gets a cluster job's key, and whether its last holder crashed. Returns False to leave the rest to another."""

Turn = tuple[int | None, int]
"""A cluster job's id and attempt."""

# A subquery, or Postgres would call the functions before it has the lock.
_THIS_TURN = """FROM (
    SELECT id, lock FROM procrastinate_jobs WHERE id = %(id)s AND attempts = %(attempt)s AND status = 'doing' FOR UPDATE
) AS job"""
_FINISH = f"SELECT procrastinate_finish_job_v1(id, 'succeeded', true) {_THIS_TURN}"
_RETRY = f"SELECT procrastinate_retry_job_v2(id, now() + %(wait)s * interval '1 s', NULL, NULL, NULL) {_THIS_TURN}"
_PASS_ON = f"""
    SELECT procrastinate_finish_job_v1(id, 'succeeded', true), athlete_enqueue(%(queue)s, lock) {_THIS_TURN}
"""


class _Connector(procrastinate.PsycopgConnector):
    """Waits out a lost connection. The library's own would end the process, and the commands that are running."""

    _ending = False

    def stop_waiting(self) -> None:
        """From now on give up at once, or the process could not end while the server is away."""
        self._ending = True

    async def _patiently(self, work: Callable[[], Awaitable[T]]) -> T:
        """Wait out a restart of the server. Two workers that reach for one key at once are no failure either."""

        def may_pass(error: Exception) -> bool:
            cause = error.__cause__ or error.__context__
            if not isinstance(cause, psycopg.OperationalError | psycopg.errors.UniqueViolation):
                return False
            if self._ending:  # what is left open will be retried as stalled
                raise asyncio.CancelledError
            return isinstance(error, ConnectorException)

        return await RETRY.run(work, may_pass)

    async def execute_query_async(self, query: LiteralString, **arguments: Any) -> None:
        await self.execute_query_all_async(query, **arguments)

    async def execute_query_one_async(self, query: LiteralString, **arguments: Any) -> dict[str, Any]:
        return (await self.execute_query_all_async(query, **arguments))[0]

    async def execute_query_all_async(self, query: LiteralString, **arguments: Any) -> list[dict[str, Any]]:
        execute = super().execute_query_all_async
        return list(await self._patiently(lambda: execute(query, **arguments)))

    async def listen_notify(self, on_notification: Any, channels: Iterable[str]) -> None:
        listen = super().listen_notify
        await self._patiently(lambda: listen(on_notification, channels))


class _Jobs(JobManager):
    """Ends a cluster job only for its present holder, since a process that wakes from a freeze may have lost it."""

    taking = True
    worker = 0

    async def fetch_job(self, queues: Iterable[str] | None, worker_id: int) -> Job | None:
        self.worker = worker_id
        return await super().fetch_job(queues, worker_id) if self.taking else None

    async def finish_job(self, job: Job, status: Status, delete_job: bool) -> None:
        """Do nothing, since `JobConsumer` has called `end_turn`."""

    async def end_turn(self, job: Job, how: LiteralString, **arguments: object) -> None:
        """Finish, retry or pass on a cluster job, unless another process has taken it over."""
        await self.connector.execute_query_async(how, id=job.id, attempt=job.attempts, **arguments)


class JobConsumer:
    """Takes cluster jobs from some queues, and calls a handler with the key of each."""

    def __init__(self, backend: Backend, queues: Iterable[str], handler: Handler) -> None:
        assert isinstance(backend, Postgres)
        self.backend, self._handler = backend, handler
        self._queues = {hashlib.md5(name.encode(), usedforsecurity=False).hexdigest(): name for name in queues}
        self._work: dict[str | None, tuple[Turn, asyncio.Task[bool]]] = {}
        self._open: set[Turn] = set()
        self._connector = connector = _Connector(
            conninfo=backend.conninfo, min_size=1, max_size=4, timeout=1, reconnect_timeout=1, configure=_autocommit
        )
        self._app = procrastinate.App(connector=connector)
        self._app.job_manager = self._jobs = _Jobs(connector)
        self._app.task(name="hold", pass_context=True)(self._hold)
        logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # the store says once that the server is away

    async def run(self) -> None:
        """Take cluster jobs until cancelled. Those that are still running then are passed on."""
        try:
            async with self._app.open_async(), asyncio.TaskGroup() as group:
                working = self._app.run_worker_async(
                    queues=list(self._queues),
                    concurrency=100_000,  # leads wait for their teammates, so any limit could end in deadlock
                    fetch_job_polling_interval=POLL,
                    update_heartbeat_interval=HEARTBEAT,
                    stalled_worker_timeout=24 * 3600,  # after this, one that froze must be started anew
                    shutdown_graceful_timeout=0,
                    install_signal_handlers=False,
                )
                group.create_task(working)
                try:
                    await self._keep_watch()
                finally:
                    self._connector.stop_waiting()
        except* (ConnectorException, psycopg.Error) as errors:
            raise StoreError(self.backend.explain(errors.exceptions[0].__cause__ or errors.exceptions[0])) from None

    async def drain(self) -> None:
        """Take no more cluster jobs, and wait for those at hand. The heartbeat goes on meanwhile."""
        self._jobs.taking = False
        while self._open:
            await asyncio.sleep(POLL / 10)

    async def _hold(self, context: procrastinate.JobContext) -> None:
        job, turn = context.job, _turn(context.job)
        self._open.add(turn)
        how, wait = _PASS_ON, 0
        try:
            while job.lock in self._work:  # it stalled here, and has come back
                _, earlier = self._work[job.lock]
                earlier.cancel()
                await asyncio.wait([earlier])
            work = asyncio.create_task(self._handler(job.lock or "", job.attempts > 0))
            self._work[job.lock] = turn, work
            work.add_done_callback(lambda _: self._work.pop(job.lock))
            how = _FINISH if await work else _PASS_ON
        except Exception as error:
            log.error("%s: %s", job.lock, error, exc_info=None if isinstance(error, AthleteError) else error)
            how, wait = _RETRY, AFTER_FAILURE
        finally:
            await self._jobs.end_turn(job, how, queue=self._queues[job.queue], wait=wait)
            self._open.remove(turn)

    async def _keep_watch(self) -> NoReturn:
        """Drop the cluster jobs that were taken over, and retry those that nobody runs."""
        suspects: set[Turn] = set()
        while True:
            await asyncio.sleep(ROUND)
            running = dict(self._work)
            mine = [*await self._jobs.list_jobs_async(status="doing", worker_id=self._jobs.worker)]
            held = set(map(_turn, mine))
            for turn, work in running.values():
                if turn not in held and not work.cancelling():
                    work.cancel()
            unheard_of = [job for job in mine if _turn(job) not in self._open]  # the answer to a fetch was lost
            idle = [*await self._jobs.get_stalled_jobs(seconds_since_heartbeat=STALLED), *unheard_of]
            # Only at the second look: right after an outage, every heartbeat is old.
            for job in (job for job in idle if _turn(job) in suspects):
                log.warning("%s: taken from a worker that has stalled", job.lock)
                await self._jobs.end_turn(job, _RETRY, wait=0)
            suspects = set(map(_turn, idle))


async def listen(backend: Backend, topic: str, heard: Callable[[str | None], Awaitable[None]]) -> NoReturn:
    """Pass on each notification of a topic, and None whenever some may have been missed."""
    assert isinstance(backend, Postgres)
    while True:
        with contextlib.suppress(psycopg.OperationalError):
            async with await psycopg.AsyncConnection.connect(backend.conninfo, autocommit=True) as connection:
                await connection.execute(sql.SQL("LISTEN {}").format(sql.Identifier(f"athlete_{topic}")))
                await heard(None)
                async for notification in connection.notifies():
                    await heard(notification.payload)
        await heard(None)  # as when the server takes no more connections
        await asyncio.sleep(HEARTBEAT / 2)


def _turn(job: Job) -> Turn:
    return job.id, job.attempts


async def _autocommit(connection: psycopg.AsyncConnection) -> None:
    """Turn on autocommit, so that a frozen process is never in the midst of a transaction."""
    await connection.set_autocommit(True)
