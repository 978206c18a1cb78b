"""The one interface of every front: submit, answer, stop and subscribe."""

import asyncio
import contextlib
import os
import secrets
import time
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import Any, Literal

from athlete.agent.gate.contract import checks_in
from athlete.agent.session import Session
from athlete.errors import SettingsError
from athlete.host import drafts, inbox
from athlete.host.channel import Attachment, Inbound
from athlete.host.host import Host
from athlete.host.keyed_tasks import KeyedTasks
from athlete.host.subscriptions import Listener, Streamed, Subscription
from athlete.identity.conversations import new_local_session
from athlete.identity.users import OWNER
from athlete.journal.events import Check
from athlete.settings.language import say
from athlete.store.database import StoreError
from athlete.store.store import LOCAL, Intake, SessionRow

Front = Literal["terminal", "web", "python"]


class Client:
    """Acts for the owner at this machine, on any session of the store."""

    def __init__(self, host: Host, front: Front, *, runs_all: bool = True) -> None:
        """Without `runs_all`, this process runs only this project's local sessions, and leaves the rest to theirs."""
        self.host, self.front, self._runs_all = host, front, runs_all
        self._background = KeyedTasks[_Background]()

    def new_session(self) -> SessionRow:
        """Return a session in the project. It is stored with its first message."""
        return new_local_session(self.host.project)

    async def find(self, session_id: str) -> SessionRow:
        """Return a session that can be written to. Raises SettingsError if there is none, or it is a worker's."""
        if not (row := await self.host.store.session(session_id)):
            raise SettingsError(say("no_such_session", session=session_id))
        if row.parent:
            raise SettingsError(say("goes_with_lead", session=row.id, lead=row.parent))
        return row

    def runs(self, row: SessionRow) -> bool:
        """Return whether this process runs a session.

        A chat has its own service, and another folder its own settings.
        """
        return self._runs_all or (row.kind == "local" and row.workspace == str(self.host.project))

    async def submit(
        self,
        row: SessionRow,
        text: str,
        files: Sequence[Path] = (),
        checks: Sequence[Check] = (),
        *,
        commands: bool = True,
        **options: Any,
    ) -> None:
        """Give a session a message, which starts a task, steers one, or answers its question.

        `options` are further fields of `Inbound`. Without `commands`, a text that starts with a slash is only text.
        """
        checks_in(text)  # a contract that does not parse is refused while it can still be mended
        attached = tuple(Attachment(file.name, str(file.absolute())) for file in files)
        account = os.environ.get("USER") or str(os.getuid())
        message = Inbound(secrets.token_hex(8), account, text, attached, checks=tuple(checks), **options)
        item = inbox.InboxMessage(LOCAL, message, time.time(), sender=OWNER.id, front=self.front)
        await self._accept(await self.host.intake_for(row, item, commands=commands))

    async def answer(self, row: SessionRow, text: str = "", *, button: str = "", commands: bool = False) -> None:
        """Answer the question that a session waits for, in words or by one of its buttons."""
        if not button and (await self.find(row.id)).status != "waiting":  # a stale button is told in the session
            raise SettingsError(say("nothing_asked", session=row.id))
        await self.submit(row, text, commands=commands, button=button)

    async def stop(self, row: SessionRow) -> None:
        """End a session's task, whichever process runs it."""
        await self.put(row, inbox.Stop(time.time()))

    async def put(self, row: SessionRow, item: inbox.Item) -> None:
        """Put any other item into a session's inbox, such as an undo."""
        await self._accept(Intake(row, [inbox.addressed(row, item)]))

    async def wait(self, row: SessionRow) -> Session:
        """Run a session until it is the user's turn and its messages are out."""
        return await self.host.run_until_idle(row)

    def run_in_background(self, row: SessionRow) -> None:
        """Run a session as `wait` does, but return at once."""
        if self.runs(row):
            self._background.wake(row.id, lambda: _Background(self, row))

    @contextlib.asynccontextmanager
    async def subscribe(self, listener: Listener, row: SessionRow | None = None) -> AsyncIterator[None]:
        """Call a listener with each update from now on, in order.

        With a session, those are its events and its streamed text, whichever process runs it, and its workers' events
        and its conversation's messages in this process. Without one, they are all events and messages of this process.
        """
        subscription = Subscription(listener, row, await self.host.store.length(row.id) if row else 0)
        self.host.subscribers.all.append(subscription)
        following = asyncio.create_task(self._follow(subscription.tell, row)) if row else None
        try:
            yield
        finally:
            self.host.subscribers.all.remove(subscription)
            if following:
                following.cancel()
                await asyncio.wait([following])

    async def aclose(self) -> None:
        """Cancel the sessions that run in the background."""
        await self._background.cancel()

    async def _accept(self, intake: Intake) -> None:
        row = intake.session
        if row.archived:
            await self.host.store.set_archived(row.id, False)
        await self.host.accept(LOCAL, secrets.token_hex(8), intake, wake=self.runs(row))

    async def _follow(self, listener: Listener, row: SessionRow) -> None:
        await asyncio.sleep(drafts.EVERY)  # a quick answer needs none of this
        shown = ""
        with contextlib.suppress(OSError), drafts.reading(self.host.state, row.id) as from_elsewhere:
            while True:
                session = self.host.session(row)
                with contextlib.suppress(StoreError):  # whoever waits for the session is told
                    await session.catch_up()  # which publishes what other processes have recorded
                if (text := drafts.draft_of(session) or from_elsewhere()) != shown:
                    shown = text
                    listener(Streamed(session, text))
                await asyncio.sleep(drafts.EVERY)


class _Background:
    def __init__(self, client: Client, row: SessionRow) -> None:
        self.client, self.row = client, row

    async def run(self) -> None:
        await self.client.wait(self.row)
