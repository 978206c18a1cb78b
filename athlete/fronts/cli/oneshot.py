"""Runs a session from the terminal until it rests, and reports how it stands."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any

from athlete import app
from athlete.agent.gate.contract import checks_in
from athlete.agent.session import Session
from athlete.errors import SettingsError
from athlete.fronts.cli import invocation, lookup, report
from athlete.fronts.terminal import Terminal, show
from athlete.host.channel import Inbound
from athlete.host.commands.slash import new_session
from athlete.host.host import Host
from athlete.host.inbox import LeadEvents, addressed
from athlete.host.rendering import outcome, question
from athlete.journal.events import Check, FlowStarted
from athlete.models.base import Model
from athlete.models.providers import connect, connect_if_set_up
from athlete.plans.workflows.engine import refit
from athlete.settings.language import say
from athlete.settings.schema import Settings
from athlete.store.store import SessionRow


class OneShot:
    def __init__(self, settings: Settings, project: Path, as_json: bool = False, model: Model | None = None) -> None:
        self.settings, self.project, self.as_json, self.model = settings, project, as_json, model
        self.terminal = Terminal(prints_answers=not as_json)

    async def start(self, text: str, files: Sequence[Path], checks: Sequence[Check], **options: Any) -> int:
        async with self._host(needs_model=True) as host:
            row = new_session(self.terminal.name, "", self.project)
            return await self._see_through(host, row, self.terminal.message(text, files, checks, **options))

    async def start_flow(self, started: FlowStarted) -> int:
        async with self._host() as host:
            row = new_session(self.terminal.name, "", self.project)
            return await self._see_through(host, row, self.terminal.message(started.flow.name, flow=started))

    async def resume(self, session: str | None, text: str, files: Sequence[Path]) -> int:
        async with self._host() as host:
            row = await lookup.find(host.store, self.project, session)
            message = self.terminal.message(text, files) if text or files else None
            if not message and row.status in ("not_done", "stopped", "failed"):
                message = self.terminal.message("", revives=True)
            flow = (await lookup.session(host, row.id)).state.task.flow
            if flow and row.status != "done" and not text and (changed := refit(flow)):
                await host.store.put(*addressed(row, LeadEvents(changed)))
            return await self._see_through(host, row, message)

    async def answer(self, session: str | None, text: str) -> int:
        async with self._host() as host:
            row = await lookup.find(host.store, self.project, session)
            if row.status != "waiting":
                raise SettingsError(say("nothing_asked", session=row.id))
            return await self._see_through(host, row, self.terminal.message(text))

    @contextlib.asynccontextmanager
    async def _host(self, *, needs_model: bool = False) -> AsyncIterator[Host]:
        invocation.start_log(service=False)
        model = self.model or (connect if needs_model else connect_if_set_up)(self.settings)
        async with app.open_host(self.settings, self.project, [self.terminal], model) as host:
            host.listeners.append(self.terminal.follow)
            yield host

    async def _see_through(self, host: Host, row: SessionRow, message: Inbound | None) -> int:
        checks_in(message.text if message else "")  # a contract that does not parse is a usage error
        if row.lead:
            raise SettingsError(say("worker_session", session=row.id, lead=row.lead))
        if row.archived:
            await host.store.set_archived(row.id, False)
        loop, interrupted = asyncio.get_running_loop(), asyncio.Event()
        stops: list[asyncio.Task[None]] = []

        def stop() -> None:
            loop.remove_signal_handler(signal.SIGINT)  # a second Ctrl-C leaves at once
            interrupted.set()
            stops.append(loop.create_task(host.enqueue(row, self.terminal, self.terminal.message("/stop"))))

        loop.add_signal_handler(signal.SIGINT, stop)
        if message:
            await host.enqueue(row, self.terminal, message)
        session = await host.run_until_idle(row)
        while not stops and session.state.question and not self.as_json and sys.stdin.isatty():
            await self._repeat(session)
            if typed := await self.terminal.read_line(interrupted):
                await host.enqueue(row, self.terminal, self.terminal.message(typed))
            elif not stops:
                break
            await asyncio.gather(*stops)
            session = await host.run_until_idle(row)
        await asyncio.gather(*stops)
        return await self._report(session)

    async def _repeat(self, session: Session) -> None:
        """Print the task's last word if it has not just been printed: it is older, or it went to a chat."""
        asked, ended = session.state.question, session.state.task.outcome
        if (last := question(asked) if asked else ended and outcome(ended)) and last != self.terminal.last_word:
            await self.terminal.send(session.row.chat, last)

    async def _report(self, session: Session) -> int:
        await self._repeat(session)
        if session.state.question:
            show(say("how_to_answer", session=session.row.id), sys.stderr)
        if self.as_json:
            invocation.print_json(report.summary(session.row, session.state))
        return report.exit_status(session.state)
