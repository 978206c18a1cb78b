"""Runs a session from the terminal until it rests, and reports how it stands."""

import asyncio
import contextlib
import signal
from collections.abc import AsyncIterator, Sequence
from pathlib import Path

from athlete import app
from athlete.agent.events import Check
from athlete.agent.session import Session
from athlete.cli import invocation, lookup, report
from athlete.host.audience import outcome
from athlete.host.channel import Inbound
from athlete.host.commands import new_session
from athlete.host.host import Host
from athlete.models.base import Model
from athlete.settings.schema import Settings
from athlete.store.store import SessionRow
from athlete_channels.terminal import Terminal


class OneShot:
    def __init__(self, settings: Settings, project: Path, as_json: bool = False, model: Model | None = None) -> None:
        self.settings, self.project, self.as_json, self.model = settings, project, as_json, model
        self.terminal = Terminal(prints_answers=not as_json)

    async def start(self, text: str, files: Sequence[Path], checks: Sequence[Check]) -> int:
        async with self._host() as host:
            row = new_session(self.terminal.name, "", self.project)
            return await self._see_through(host, row, self.terminal.message(text, files, checks))

    async def resume(self, session: str | None, text: str, files: Sequence[Path]) -> int:
        async with self._host() as host:
            row = await lookup.find(host.store, self.project, session)
            message = self.terminal.message(text, files) if text or files else None
            if not message and row.status in ("not_done", "stopped", "failed"):
                message = self.terminal.message("", revives=True)
            return await self._see_through(host, row, message)

    @contextlib.asynccontextmanager
    async def _host(self) -> AsyncIterator[Host]:
        invocation.start_log(service=False)
        async with app.open_host(self.settings, self.project, [self.terminal], self.model) as host:
            host.listeners.append(self.terminal.follow)
            yield host

    async def _see_through(self, host: Host, row: SessionRow, message: Inbound | None) -> int:
        loop, stops = asyncio.get_running_loop(), []

        def stop() -> None:
            loop.remove_signal_handler(signal.SIGINT)  # a second Ctrl-C leaves at once
            stops.append(loop.create_task(host.hand(row, self.terminal, self.terminal.message("/stop"))))

        loop.add_signal_handler(signal.SIGINT, stop)
        if message:
            await host.hand(row, self.terminal, message)
        session = await host.settle(row)
        await asyncio.gather(*stops)
        return await self._report(session)

    async def _report(self, session: Session) -> int:
        ended = session.state.task.outcome
        if ended and not self.terminal.answered:  # it ended earlier, or its answer went to a chat
            await self.terminal.send(session.row.chat, outcome(ended))
        if self.as_json:
            invocation.print_json(report.summary(session.row, session.state))
        return report.exit_status(session.state)
