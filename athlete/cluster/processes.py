"""The two kinds of process of a cluster: services, which take in and deliver, and workers, which run sessions."""

import asyncio
import logging
import secrets
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

import msgspec

from athlete.cluster import jobs
from athlete.cluster.consumer import JobConsumer, listen
from athlete.cluster.host import ClusterHost
from athlete.errors import SettingsError
from athlete.host import service
from athlete.host.channel import Service, SignedOut
from athlete.host.runner import Runner
from athlete.settings.language import say
from athlete.store.opening import sqlite_file
from athlete.store.postgres import Postgres
from athlete.store.store import SHARED, SessionRow

log = logging.getLogger(__name__)

DRAIN = 25  # seconds that the steps under way get after SIGTERM
REMINDERS = 10  # seconds between two looks for messages that no worker takes


async def serve(host: ClusterHost, channels: Sequence[Service], ending: asyncio.Event) -> None:
    """Listen and deliver for these channels.

    Each is an endless cluster job, so another service takes over after a crash.
    """

    async def stand_by(channel: Service, bot: str) -> NoReturn:
        signed_out: asyncio.Future[NoReturn] = asyncio.Future()

        async def attend(*_: object) -> bool:
            try:
                await host.remember(channel, {"folder": str(host.project)})
                await service.first_to_end(service.listen(host, channel, bot), _remind(host, channel))
            except SignedOut as error:
                signed_out.set_exception(error)
                await asyncio.Future()  # until the consumer ends, or it would take this cluster job again
            finally:
                await host.stop_serving(channel.name)
            return False

        log.info("%s: standing by", channel.name)
        queue = f"serve {channel.name}"
        await jobs.ensure(host.store, queue, [channel.name])
        await service.first_to_end(JobConsumer(host.store.backend, [queue], attend).run(), signed_out)
        raise AssertionError("these end only by an error")

    async def post(address: str | None) -> None:
        if address:  # what was missed is found by the service's own rounds
            host.flush_outbox(*msgspec.json.decode(address))

    await _join(host)
    mail = listen(host.store.backend, "mail", post)
    await service.first_to_end(ending.wait(), service.side_by_side(channels, stand_by), mail)


async def work(host: ClusterHost, channels: Sequence[Service], ending: asyncio.Event) -> None:
    """Run these channels' sessions until `ending` is set. This is `athlete worker`."""
    await _join(host)
    for channel in channels:
        if (folder := await host.recall(channel, "folder")) not in ("", str(host.project)):
            raise SettingsError(say("other_folder", channel=channel.name, folder=folder))
    log.info("working for %s in %s", ", ".join(channel.name for channel in channels), host.project)
    await SessionWorker(host, [channel.name for channel in channels]).run(ending)


class SessionWorker:
    """Runs the sessions of these channels. It has the channels only to fetch attachments and to show progress."""

    def __init__(self, host: ClusterHost, channels: Sequence[str]) -> None:
        self.host, self.consumer = host, JobConsumer(host.store.backend, channels, self._hold)
        self._runners: dict[str, Runner] = {}
        self._leaving = False

    async def run(self, ending: asyncio.Event) -> None:
        """Take sessions until `ending` is set, and then let the steps under way finish."""
        notifications = listen(self.host.store.backend, "stirred", self._notify)
        await service.first_to_end(self.consumer.run(), notifications, self._drain(ending))

    async def _drain(self, ending: asyncio.Event) -> None:
        await ending.wait()
        log.info("finishing the steps of %d session(s)", len(self._runners))
        self._leaving = True
        for runner in self._runners.values():
            runner.leave()
        ending.clear()  # a second signal cuts this short
        await service.first_to_end(self.consumer.drain(), asyncio.sleep(DRAIN), ending.wait())
        self.host.store.stop_waiting()

    async def _notify(self, session: str | None) -> None:
        for key in [session] if session else list(self._runners):
            if runner := self._runners.get(key):
                await runner.notify()

    async def _hold(self, key: str, crashed: bool) -> bool:
        host = self.host
        lineage = await self._lineage(key)
        if not lineage:
            return True
        session = await host.cluster_team.open_worker(lineage) if len(lineage) > 1 else host.session(lineage[0])
        if not session:
            return True
        runner = self._runners[key] = Runner(session, host.channels, host.cluster_team, host.session)
        if self._leaving:
            runner.leave()
        try:
            await runner.hold(crashed)
        finally:
            del self._runners[key]
            if session.state.active:  # it goes on elsewhere
                await host.presences.cancel([key])
            await host.cluster_team.close_executor(session)
        return not runner.leaving

    async def _lineage(self, key: str) -> list[SessionRow]:
        """Return a session's leads from the top, and itself. Empty if it has been deleted."""
        lineage: list[SessionRow] = []
        while row := await self.host.store.session(key):
            lineage.insert(0, row)
            if not row.parent:
                return lineage
            key = row.parent
        return []


async def _join(host: ClusterHost) -> None:
    """Check that this process shares the cluster's state folder, or it would lose snapshots and queued files."""
    offered = host.state / f"cluster-{secrets.token_hex(4)}"
    offered.touch()
    agreed = Path(await host.store.first_mark(SHARED, "cluster", str(offered)))
    if agreed != offered:
        offered.unlink()
    if agreed.parent != host.state or not agreed.exists():
        raise SettingsError(say("not_shared", file=agreed))
    if isinstance(backend := host.store.backend, Postgres) and not backend.asked_password:
        log.warning(say("database_open", name=backend))
    if (file := sqlite_file(host.services.settings)).exists() and not await host.store.latest_sessions(None, 1):
        log.warning(say("store_left_behind", file=file))


async def _remind(host: ClusterHost, channel: Service) -> NoReturn:
    while True:
        await asyncio.sleep(REMINDERS)
        if await jobs.neglected(host.store, channel.name):
            log.warning(say("no_worker", channel=channel.name))
