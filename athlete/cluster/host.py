"""The host of a cluster, which leaves the chats' sessions to the `athlete worker` processes."""

import asyncio
import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from athlete.agent.session import Services, Session
from athlete.cluster import jobs
from athlete.cluster.team import ClusterTeam
from athlete.host import inbox
from athlete.host.channel import Channel
from athlete.host.host import ROUNDS, Host
from athlete.journal.events import Event
from athlete.plans.workers import Worker
from athlete.settings.language import say
from athlete.store.store import LOCAL, SessionRow

log = logging.getLogger(__name__)


class ClusterHost(Host):
    """Runs only local sessions itself, since those need this process's flags, files and tools."""

    def __init__(
        self, services: Services, project: Path, channels: Iterable[Channel], workers: Mapping[str, Worker]
    ) -> None:
        super().__init__(services, project, channels, workers)
        self.cluster_team = ClusterTeam(self.store, workers, self.subscribers, self._open)

    async def wake(self, row: SessionRow) -> None:
        """Wake a local session. For any other, the store itself tells the cluster of the new item."""
        if row.channel == LOCAL:
            await super().wake(row)

    async def run_until_idle(self, row: SessionRow) -> Session:
        if row.channel != LOCAL:
            await self._await_workers(self.session(row))
        return await super().run_until_idle(row)

    async def dismiss(self, lead: Session) -> list[Event]:
        team = self.team if lead.row.channel == LOCAL else self.cluster_team
        return await team.dismiss(lead)

    async def runs_elsewhere(self, session: Session) -> bool:
        return await jobs.exist(self.store, await self.store.family(session.row.id))

    async def close(self) -> None:
        await super().close()
        await self.cluster_team.aclose()

    async def _resume(self, channel: Channel, rows: Sequence[SessionRow]) -> None:
        await jobs.ensure(self.store, channel.name, [row.id for row in rows])

    async def _await_workers(self, session: Session) -> None:
        row = session.row
        warned = False
        while True:
            unread = await inbox.waiting(session)
            await session.catch_up()
            if not unread and session.state.needs_user:
                return
            await jobs.ensure(self.store, row.channel, [row.id])
            if not warned and await jobs.neglected(self.store, row.channel):
                warned = True
                log.warning(say("no_worker", channel=row.channel))
            await asyncio.sleep(ROUNDS / 20)
