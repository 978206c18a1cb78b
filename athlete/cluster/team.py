"""Runs a team in a cluster: each worker is a cluster job of its own, and sees the others through their journals."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence

from athlete.agent.session import Session
from athlete.cluster import jobs
from athlete.host import inbox
from athlete.host.subscriptions import Subscribers
from athlete.host.team import Team
from athlete.journal import events as e
from athlete.plans.workers import Worker
from athlete.store.store import SessionRow, Store

KEPT_LEADS = 64
STOP_POLL = 0.02  # seconds


class ClusterTeam(Team):
    """Runs workers as cluster jobs.

    The sessions that it returns are only read, because writing to them would defeat the stale-position check.
    """

    def __init__(
        self,
        store: Store,
        workers: Mapping[str, Worker],
        subscribers: Subscribers,
        open_lead: Callable[[SessionRow], Session],
    ) -> None:
        super().__init__(store, workers, subscribers)
        self._open_lead = open_lead
        self._leads: dict[str, Session] = {}
        self._at_work: set[str] = set()

    async def open_worker(self, lineage: Sequence[SessionRow]) -> Session | None:
        """Open the last of a line of leads and workers, to run it here. None if its lead has no step for it."""
        top = lineage[0]
        known = self._leads.pop(top.id, None)
        lead = self._leads[top.id] = known or self._open_lead(top)
        if len(self._leads) > KEPT_LEADS:
            del self._leads[next(iter(self._leads))]
        await lead.catch_up()
        for row in lineage[1:]:
            if not (run := next((each for each in lead.state.task.plan.runs.values() if each.session == row.id), None)):
                return None
            lead = self._open(lead, run) if row is lineage[-1] else await self.child(lead, run)
        return lead

    async def child(self, lead: Session, run: e.StepStarted) -> Session:
        child = await super().child(lead, run)
        await child.catch_up()
        return child

    async def refresh_leads(self, session: Session) -> None:
        """Read the journals of its leads and their workers, for approvals, messages and the task's spending."""
        for lead in session.leads():
            await lead.catch_up()
            runs = list(lead.state.task.plan.runs.values())
            lead.children = {run.session: await self.child(lead, run) for run in runs}

    async def is_at_work(self, child: Session) -> bool:
        store, key = child.services.store, child.row.id
        at_work = await jobs.exist(store, [key])
        if not at_work:
            await child.catch_up()
            if at_work := child.state.active or await self._has_work(child):
                await jobs.ensure(store, child.row.channel, [key])
        if at_work:
            self._at_work.add(key)
        else:
            self._at_work.discard(key)
        return at_work

    def is_running(self, lead: Session) -> bool:
        return not self._at_work.isdisjoint(lead.children)

    async def stop(self, child: Session) -> None:
        await child.services.store.put(*inbox.addressed(child.row, inbox.Stop(time.time(), quiet=True)))
        while await self.is_at_work(child):
            await asyncio.sleep(STOP_POLL)

    async def release(self, lead: Session) -> None:
        """Forget a lead's workers, which go on without it."""
        self._at_work -= lead.children.keys()
        lead.children.clear()

    def _wake(self, child: Session) -> None:
        """Do nothing: what goes into an inbox brings its own cluster job and notification."""
