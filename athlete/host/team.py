"""Runs a lead's workers: child sessions with no chat of their own, in the lead's process and under its lock."""

import contextlib
import dataclasses
import time
from collections.abc import Mapping, Sequence

from msgspec import structs

from athlete.agent.session import Recipient, Session
from athlete.host import inbox
from athlete.host.keyed_tasks import KeyedTasks
from athlete.host.runner import Runner
from athlete.host.subscriptions import Subscribers
from athlete.identity.conversations import worker_session
from athlete.journal import events as e
from athlete.models.base import Model
from athlete.models.providers import connect
from athlete.plans.executors.outside import OutsideAgent, installation
from athlete.plans.executors.steps import executor_for
from athlete.plans.scheduler import Scheduler
from athlete.plans.workers import Worker
from athlete.store.store import Intake, Mail, SessionRow, Store
from athlete.workspace import worktrees


class Team:
    """Opens, wakes and stops workers for the scheduler. It is their `SessionHost` too."""

    def __init__(self, store: Store, workers: Mapping[str, Worker], subscribers: Subscribers) -> None:
        self._store, self.workers, self._subscribers = store, workers, subscribers
        self._runners = KeyedTasks[Runner]()
        self._models: dict[str, Model] = {}

    async def child(self, lead: Session, run: e.StepStarted) -> Session:
        known = lead.children.get(run.session)
        if not known or (run.tree and known.workspace.root.name != run.tree):
            known = lead.children[run.session] = self._open(lead, run)
            await known.catch_up()
        return known

    async def tell(self, lead: Session, child: Session, happened: list[e.Event], told: list[e.Event]) -> None:
        await lead.record(*happened, onward=Intake(child.row, [inbox.addressed(child.row, inbox.LeadEvents(told))]))
        self._wake(child)

    async def is_at_work(self, child: Session) -> bool:
        if child.row.id not in self._runners.running and await self._has_work(child):
            self._wake(child)
        return child.row.id in self._runners.running

    async def refresh_leads(self, session: Session) -> None:
        """Do nothing, since all sessions of a team share their states in this process."""

    def is_running(self, lead: Session) -> bool:
        return any(each in self._runners.running for each in lead.children)

    async def stop(self, child: Session) -> None:
        """Stop a worker's task, and return once it has stopped."""
        await child.services.store.put(*inbox.addressed(child.row, inbox.Stop(time.time(), quiet=True)))
        if runner := self._runners.running.get(child.row.id):
            runner.interrupt()
        self._wake(child)
        await self._runners.finished(child.row.id)

    async def release(self, lead: Session) -> None:
        """Cancel a lead's workers, since its runner is leaving."""
        await self._runners.cancel(set(lead.children))
        for child in lead.children.values():
            await self.close_executor(child)
        lead.children.clear()

    async def close_executor(self, child: Session) -> None:
        """Let a worker's executor clean up, if it has one."""
        if child.executor:
            await child.executor.aclose()

    async def dismiss(self, lead: Session) -> list[e.Event]:
        return await Scheduler(lead, self).dismiss()

    def mail_for(self, session: Session, event: e.Event) -> list[Mail]:
        """Return no mail, since a worker has no chat: its lead speaks for it."""
        return []

    def on_mail(self, session: Session, chat: str) -> None:
        pass

    def on_events(self, session: Session, start: int, events: Sequence[e.Event], *, recorded_here: bool) -> None:
        if recorded_here and session.lead and any(isinstance(event, e.MessageWritten) for event in events):
            session.lead.notified.set()
        self._subscribers.publish_events(session, start, events, recorded_here=recorded_here)

    def streaming(self, session: Session) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    async def runs_elsewhere(self, session: Session) -> bool:
        return False

    async def on_job_end(self, row: SessionRow, ended: e.JobEnded) -> None:
        await self._store.put(*inbox.addressed(row, ended))
        if runner := self._runners.running.get(row.id):
            self._wake(runner.session)

    async def aclose(self) -> None:
        for model in self._models.values():
            await model.aclose()

    async def _has_work(self, child: Session) -> bool:
        return bool(child.state.busy or child.state.live_jobs or await inbox.waiting(child))

    def _wake(self, child: Session) -> None:
        child.notified.set()
        lead = child.lead
        self._runners.wake(child.row.id, lambda: Runner(child, {}, self), lead.notified.set if lead else None)

    def _open(self, lead: Session, run: e.StepStarted) -> Session:
        """Make a worker's session, with the workspace, model, tools and executor that its step calls for."""
        services, action = lead.services, lead.state.task.plan.steps[run.step].action
        workspace = worktrees.workspace_of(lead.workspace, run.tree) if run.tree else lead.workspace
        writes = (*workspace.writes, action.writes) if action and action.writes is not None else workspace.writes
        workspace = dataclasses.replace(workspace, session=run.session, writes=writes)
        worker = self.workers.get(run.worker, Worker())
        member = lead.state.team.members.get(run.worker)
        name = (action and action.model) or (member and member.model) or worker.model or services.settings.model
        # The project's verify command is for the merged whole.
        settings = structs.replace(services.settings, model=name, verify_command="")
        model = services.model
        executor = executor_for(action)
        if worker.command:
            workspace = dataclasses.replace(workspace, shared=workspace.shared + installation(worker))
            executor = OutsideAgent(worker, workspace.temp / "home")
        elif name != services.settings.model:
            model = self._models[name] = self._models.get(name) or connect(settings)
        reads = bool(action and action.kind == "agent" and action.in_place)
        explores = lead.state.planning and bool(lead.state.task.plan.steps[run.step].call)
        own = dataclasses.replace(
            services,
            settings=settings,
            model=model,
            registry=services.registry.for_worker(explores or reads),
        )
        row = worker_session(run.session, lead.row, workspace.root)
        return Session(row, own, workspace, self, Recipient(), lead=lead, action=action, executor=executor)
