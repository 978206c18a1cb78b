"""The boundary: admits each message, keeps it for good, and wakes the session and the courier that it concerns."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import msgspec

from athlete.agent.memory import guest_name
from athlete.agent.session import Recipient, Services, Session
from athlete.cluster import jobs
from athlete.cluster.team import ClusterTeam
from athlete.host import inbox, rendering
from athlete.host.channel import Channel, Inbound, Limits, Service, decode_outbound
from athlete.host.commands import slash
from athlete.host.delivery.courier import Courier, spent_mark
from athlete.host.delivery.presence import Presence
from athlete.host.keyed_tasks import KeyedTasks
from athlete.host.runner import Runner
from athlete.host.schedules import trigger
from athlete.host.sessions.pruning import Pruner
from athlete.host.team import Team
from athlete.journal.events import Ended, Event, JobEnded
from athlete.plans.workers import Worker
from athlete.settings.language import language, say
from athlete.settings.secrets import redact
from athlete.settings.sources import state_folder
from athlete.store.store import TERMINAL, Intake, OutboxRow, SessionRow
from athlete.text import printable
from athlete.workspace.paths import GUESTS, Workspace

log = logging.getLogger(__name__)

ELSEWHERE = Limits(text=None, file_in=0, file_out=50 << 20)  # of a chat that another process serves
KEPT_OPEN = 128  # resting sessions whose state stays in memory
ROUNDS = 1  # seconds between two looks for what other processes wrote
GRACE = 5  # seconds that a send under way gets when the host closes


class Host:
    def __init__(
        self, services: Services, project: Path, channels: Iterable[Channel], workers: Mapping[str, Worker]
    ) -> None:
        self.services, self.store, self.project = services, services.store, project
        self.state = state_folder(services.settings)
        self.channels = {channel.name: channel for channel in channels}
        for channel in self.channels.values():
            if isinstance(channel, Service):
                channel.door = self
        self.listeners: list[Callable[[Session, Event], None]] = []
        self.team = Team(self.store, workers, self._tell_listeners)
        self.spread = ClusterTeam(self.store, workers, self._tell_listeners, self._open)
        self.clustered = self.store.backend.clustered
        self.served = {name for name, each in self.channels.items() if not isinstance(each, Service)}
        """The channels that this process delivers to. A service is among them while it listens here."""
        self._shared = tuple(Path(skill.folder).resolve() for skill in services.skills.values() if skill.folder)
        self._sessions: dict[str, Session] = {}
        self.pruner = Pruner(self.store, self.state, self.session)
        self.presences = KeyedTasks[Presence]()
        self._runners = KeyedTasks[Runner]()
        self._couriers = KeyedTasks[Courier]()

    async def submit(self, channel: Channel, message: Inbound, marks: Mapping[str, str] | None = None) -> None:
        if message.user not in channel.allowed:
            log.warning("%s: ignored user %s, who is not on the allowlist", channel.name, message.user)
            return
        if not (message.text or message.attachments or message.button or message.context):
            message = msgspec.structs.replace(message, text="/help")  # of a kind that the channel cannot read
        root = self.root_for(channel, message.user)
        row = await self.store.current_session(channel.name, message.user)
        if not row or (row.workspace != str(root) and row.status != "working"):
            row = slash.new_session(channel.name, message.user, root)
        row = await trigger.addressee(self, row, message)
        if row.status == "waiting" and any(map(_is_stuck_question, await self.store.undelivered(row.id))):
            message = msgspec.structs.replace(message, aside=True)
        await self.enqueue(row, channel, message, marks)

    async def recall(self, channel: Channel, name: str) -> str:
        return await self.store.mark(channel.name, name)

    async def remember(self, channel: Channel, marks: Mapping[str, str]) -> None:
        await self.store.set_marks(channel.name, marks)

    async def enqueue(
        self,
        row: SessionRow,
        channel: Channel,
        message: Inbound,
        marks: Mapping[str, str] | None = None,
        *,
        as_text: bool = False,
    ) -> None:
        """Give a message to this very session. With `as_text`, it is never a command."""
        session = self.session(row)
        message = msgspec.structs.replace(
            message, text=redact(printable(message.text)), context=redact(printable(message.context))
        )
        letter = inbox.InboxMessage(channel.name, message, time.time(), await self.store.length(row.id))
        if not as_text and (command := slash.find(letter)):
            await session.catch_up()
            spoken = language.set(inbox.language_for(session, message))
            intake = await command(session)
            language.reset(spoken)
        else:
            intake = Intake(row, inbox=[inbox.addressed(row, letter)])
        fresh_budget = {spent_mark(row.chat): "0"} if channel.limits.sends else {}
        if await self.store.accept(channel.name, message.key, intake, {**(marks or {}), **fresh_budget}):
            await self.wake_all(intake)
            if intake.replies or fresh_budget:
                self.flush_outbox(row.channel, row.chat)

    def session(self, row: SessionRow) -> Session:
        """The one object for this session in this process. Its state may be behind the journal."""
        known = self._sessions.pop(row.id, None)
        session = self._sessions[row.id] = known or self._open(row)
        if len(self._sessions) > KEPT_OPEN + len(self._runners.running):
            del self._sessions[next(key for key in self._sessions if key not in self._runners.running)]
        return session

    async def wake(self, row: SessionRow) -> None:
        """Have a session look at its inbox. In a cluster, the store tells the workers by itself."""
        if self.is_for_workers(row.channel):
            return
        if runner := self._runners.running.get(row.id):
            await runner.notify()
        self._runners.wake(row.id, lambda: Runner(self.session(row), self.channels, self.team, self.session))

    async def wake_all(self, intake: Intake) -> None:
        """Wake each session that has got something."""
        for session_id in dict(intake.inbox):
            if row := intake.session if session_id == intake.session.id else await self.store.session(session_id):
                await self.wake(row)

    def flush_outbox(self, channel_name: str, chat: str) -> None:
        """Have a chat's outbox emptied, if this process serves its channel."""
        if channel_name in self.served:
            channel = self.channels[channel_name]
            self._couriers.wake((channel_name, chat), lambda: Courier(self.store, self.state, channel, chat))

    async def run_until_idle(self, row: SessionRow) -> Session:
        """Run a session until it rests and its mail is out."""
        if self.is_for_workers(row.channel):
            await self._await_workers(self.session(row))
        await self.wake(row)
        while not await self._runners.finished(row.id, ROUNDS):
            await self.wake(row)  # another process may have sent a stop
        await self.flush(row)
        return self.session(row)

    async def flush(self, row: SessionRow) -> None:
        self.flush_outbox(row.channel, row.chat)
        await self._couriers.finished((row.channel, row.chat))

    async def recover(self, channel: Channel) -> None:
        """Take up whatever a crash or another process has left in the store."""
        allowed = set(channel.allowed)
        rows = [row for row in await self.store.sessions_with_work(channel.name) if row.chat in allowed]
        if self.is_for_workers(channel.name):
            await jobs.ensure(self.store, channel.name, [row.id for row in rows])
        for row in rows:
            await self.wake(row)
            await asyncio.sleep(0)  # there can be thousands
        for chat in await self.store.chats_with_mail(channel.name):
            self.flush_outbox(channel.name, chat)

    async def close(self) -> None:
        """Leave off. Unfinished tasks stay as they are, and go on at the next start."""
        self.store.stop_waiting()
        await self.presences.cancel()
        await self._runners.cancel()
        await self.team.aclose()
        await self.spread.aclose()
        await self.stop_serving(*self.served)

    async def stop_serving(self, *channels: str) -> None:
        self.served -= set(channels)
        couriers = {key: each for key, each in self._couriers.running.items() if each.channel.name in channels}
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(GRACE):
                await asyncio.gather(*(courier.sending.acquire() for courier in couriers.values()))
        await self._couriers.cancel(couriers)

    def is_for_workers(self, channel: str) -> bool:
        """A terminal's sessions stay in its own process, with its flags, its files and its tools."""
        return self.clustered and channel != TERMINAL

    def team_of(self, row: SessionRow) -> Team:
        return self.spread if self.is_for_workers(row.channel) else self.team

    def root_for(self, channel: Channel, user: str) -> Path:
        if user == channel.allowed[0]:
            return self.project
        return self.state / GUESTS / guest_name(channel.name, user)

    def workspace(self, row: SessionRow) -> Workspace:
        root, settings = Path(row.workspace), self.services.settings
        hidden = () if root == self.project else (self.project,)
        temporary = not self.store.backend.lasting
        return Workspace(
            root, self.state, row.id, self._shared, settings.sandbox, hidden, settings.protect, temporary=temporary
        )

    async def _await_workers(self, session: Session) -> None:
        row, warned = session.row, False
        while True:
            unread = await inbox.waiting(session)
            await session.catch_up()
            if not unread and session.state.needs_user:
                return
            await jobs.ensure(self.store, row.channel, [row.id])
            if not warned and (warned := await jobs.neglected(self.store, row.channel) > 0):
                log.warning(say("no_worker", channel=row.channel))
            await asyncio.sleep(ROUNDS / 20)

    def _open(self, row: SessionRow) -> Session:
        workspace = self.workspace(row)
        workspace.root.mkdir(parents=True, exist_ok=True)
        limits = channel.limits if (channel := self.channels.get(row.channel)) else ELSEWHERE
        services = self.services.for_guest() if workspace.hidden else self.services
        return Session(row, services, workspace, self, Recipient(limits.in_chat, limits.file_out, limits.window))

    def mail_for(self, session: Session, event: Event) -> list[bytes]:
        return [msgspec.json.encode(message) for message in rendering.messages(event)]

    def on_mail(self, session: Session) -> None:
        self.flush_outbox(session.row.channel, session.row.chat)

    async def on_job_end(self, row: SessionRow, ended: JobEnded) -> None:
        await self.store.put(*inbox.addressed(row, ended))
        await self.wake(row)

    async def dismiss(self, lead: Session) -> list[Event]:
        return await self.team_of(lead.row).dismiss(lead)

    def on_event(self, session: Session, event: Event) -> None:
        row, channel = session.row, self.channels.get(session.row.channel)
        if isinstance(event, Ended):
            log.info("%s: the task of %s ended as %s. %s", row.channel, row.chat, event.status, event.reason)
        if channel and channel.limits.in_chat and session.state.active:
            self.presences.wake(row.id, lambda: Presence(session, channel))
        self._tell_listeners(session, event)

    def _tell_listeners(self, session: Session, event: Event) -> None:
        for listener in self.listeners:
            listener(session, event)


def _is_stuck_question(row: OutboxRow) -> bool:
    return bool(row.problem and row.state != "failed" and decode_outbound(row.body).final)
