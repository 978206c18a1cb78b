"""Runs a session from the terminal until it rests, and reports how it stands."""

import asyncio
import contextlib
import signal
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

from athlete import app
from athlete.agent.session import Session
from athlete.errors import SettingsError
from athlete.fronts.cli import invocation, lookup, report
from athlete.fronts.terminal import Terminal, show
from athlete.host.client import Client
from athlete.host.inbox import LeadEvents, addressed
from athlete.journal.events import Check, FlowStarted
from athlete.models.base import Model
from athlete.models.providers import connect, connect_if_set_up
from athlete.plans.workflows.engine import refit
from athlete.settings.language import say
from athlete.settings.schema import Settings
from athlete.store.store import SessionRow

Action = Callable[[], Awaitable[None]]


class OneShot:
    """One command that runs a session, such as `athlete run`. Each method returns the exit status."""

    def __init__(self, settings: Settings, project: Path, as_json: bool = False, model: Model | None = None) -> None:
        self.settings, self.project, self.as_json, self.model = settings, project, as_json, model
        self.terminal = Terminal(prints_answers=not as_json)

    async def start(self, text: str, files: Sequence[Path], checks: Sequence[Check], **options: Any) -> int:
        """Run a task in a new session."""
        async with self._client(needs_model=True) as client:
            row = client.new_session()
            return await self._run_to_rest(client, row, lambda: client.submit(row, text, files, checks, **options))

    async def start_flow(self, started: FlowStarted) -> int:
        """Run a workflow in a new session."""
        async with self._client() as client:
            row = client.new_session()
            return await self._run_to_rest(client, row, lambda: client.submit(row, started.flow.name, flow=started))

    async def resume(self, session: str | None, text: str, files: Sequence[Path]) -> int:
        """Go on with a session: with a new message, or else with its unfinished task."""
        async with self._client() as client:
            row = await self._find(client, session)

            async def go_on() -> None:
                flow = (await lookup.session(client.host, row.id)).state.task.flow
                if flow and row.status != "done" and not text and (changed := refit(flow)):
                    await client.host.store.put(*addressed(row, LeadEvents(changed)))
                if text or files:
                    await client.submit(row, text, files)
                elif row.status in ("not_done", "stopped", "failed"):
                    await client.submit(row, "", revives=True)
                elif row.archived:
                    await client.host.store.set_archived(row.id, False)

            return await self._run_to_rest(client, row, go_on)

    async def answer(self, session: str | None, text: str) -> int:
        """Answer a session's question, and go on with it."""
        async with self._client() as client:
            row = await self._find(client, session)
            return await self._run_to_rest(client, row, lambda: client.answer(row, text, commands=True))

    @contextlib.asynccontextmanager
    async def _client(self, *, needs_model: bool = False) -> AsyncIterator[Client]:
        invocation.start_log(service=False)
        model = self.model or (connect if needs_model else connect_if_set_up)(self.settings)
        async with app.open_host(self.settings, self.project, model=model) as host:
            yield Client(host, "terminal")

    async def _find(self, client: Client, session: str | None) -> SessionRow:
        row = await lookup.find(client.host.store, self.project, session)
        if row.parent:
            raise SettingsError(say("worker_session", session=row.id, lead=row.parent))
        return row

    async def _run_to_rest(self, client: Client, row: SessionRow, begin: Action) -> int:
        """Call `begin`, and run the session until it rests. At a terminal, its questions are asked on the spot."""
        loop, interrupted = asyncio.get_running_loop(), asyncio.Event()
        stops: list[asyncio.Task[None]] = []

        def stop() -> None:
            loop.remove_signal_handler(signal.SIGINT)  # a second Ctrl-C leaves at once
            interrupted.set()
            stops.append(loop.create_task(client.stop(row)))

        loop.add_signal_handler(signal.SIGINT, stop)
        async with client.subscribe(self.terminal.update, row):
            await begin()
            session = await client.wait(row)
            while not stops and session.state.question and not self.as_json and sys.stdin.isatty():
                self._repeat(session)
                if typed := await self.terminal.read_line(interrupted):
                    await client.submit(row, typed)
                elif not stops:
                    break
                await asyncio.gather(*stops)
                session = await client.wait(row)
            await asyncio.gather(*stops)
        return self._report(session)

    def _repeat(self, session: Session) -> None:
        """Print the task's last word if it has not just been printed: it is older, or it went to a chat."""
        if (last := report.last_word(session.state)) and last != self.terminal.last_word:
            self.terminal.show_message(last)

    def _report(self, session: Session) -> int:
        self._repeat(session)
        if session.state.question:
            show(say("how_to_answer", session=session.row.id), sys.stderr)
        if self.as_json:
            invocation.print_json(report.summary(session.row, session.state))
        return report.exit_status(session.state)
