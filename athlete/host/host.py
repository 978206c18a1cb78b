"""The host: takes messages into inboxes, wakes a runner for each session, and a courier for each chat."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from msgspec import structs

from athlete.agent.budget import OWNERS_LANGUAGE
from athlete.agent.session import Recipient, Services, Session
from athlete.host import inbox, rendering
from athlete.host.channel import Channel, Inbound, Limits, Service
from athlete.host.commands import slash
from athlete.host.delivery.courier import Courier
from athlete.host.delivery.presence import Presence
from athlete.host.drafts import DraftWriter
from athlete.host.intake import routing
from athlete.host.keyed_tasks import KeyedTasks
from athlete.host.local import LocalChannel
from athlete.host.runner import Runner
from athlete.host.sessions.pruning import Pruner
from athlete.host.subscriptions import Subscribers
from athlete.host.team import Team
from athlete.identity import policy
from athlete.identity.conversations import Conversation
from athlete.identity.users import User, owner_account
from athlete.journal.events import Ended, Event, JobEnded
from athlete.plans.workers import Worker
from athlete.settings.language import language_of, speaking
from athlete.settings.secrets import redact
from athlete.settings.sources import state_folder
from athlete.store.store import SHARED, Intake, Mail, SessionRow
from athlete.text import printable
from athlete.workspace.paths import Workspace

log = logging.getLogger(__name__)

ELSEWHERE = Limits(text=None, file_in=0, file_out=50_000_000)  # a chat that another process serves
KEPT_OPEN = 128  # resting sessions whose state stays in memory
ROUNDS = 1  # seconds between two looks for what other processes wrote
GRACE = 5  # seconds that a send under way gets when the host closes


class Host:
    """Runs the sessions of one process. It is the `Door` of its channels, and the `SessionHost` of its sessions."""

    def __init__(
        self, services: Services, project: Path, channels: Iterable[Channel], workers: Mapping[str, Worker]
    ) -> None:
        self.services, self.store, self.project = services, services.store, project
        self.state = state_folder(services.settings)
        self.subscribers = Subscribers()
        self.channels = {each.name: each for each in (*channels, LocalChannel(self.state, self.subscribers))}
        self.served = {name for name, each in self.channels.items() if not isinstance(each, Service)}
        """The channels that this process delivers to. A service is among them while it listens here."""
        self.team = Team(self.store, workers, self.subscribers)
        self.pruner = Pruner(self.store, self.state, self.session)
        self.presences = KeyedTasks[Presence]()
        self._skill_folders = tuple(Path(skill.folder).resolve() for skill in services.skills.values() if skill.folder)
        self._sessions: dict[str, Session] = {}
        self._runners = KeyedTasks[Runner]()
        self._couriers = KeyedTasks[Courier]()
        self._drafts = DraftWriter(self.state)
        for channel in self.channels.values():
            if isinstance(channel, Service):
                channel.attach(self)

    # What a channel calls

    async def submit(self, channel: Channel, message: Inbound, marks: Mapping[str, str] | None = None) -> None:
        """Take a channel's message: check its sender, find its session, store it and wake that session."""
        conversation = routing.conversation_of(channel, message)
        if not (sender := policy.sender_in(channel, conversation, message.user)):
            log.warning(
                "%s: ignored user %s in %s: one of them is not on its allowlist",
                channel.name,
                message.user,
                conversation.chat,
            )
            return
        if not (message.text or message.attachments or message.button or message.context):
            message = structs.replace(message, text="/help")  # of a kind that the channel cannot read
        item = inbox.InboxMessage(channel.name, message, time.time(), sender=sender.id)
        row, item = await routing.route(
            self.store, self.session, conversation, self.workspace_for(conversation, sender), item
        )
        await self.accept(channel.name, message.key, await self.intake_for(row, item), marks)
        self.flush_outbox(channel.name, conversation.chat)  # what was held can go now
        written = language_of(message.text) if sender.role == "owner" else ""
        if written and channel.allowed[1:] and written != await self.store.mark(SHARED, OWNERS_LANGUAGE):
            await self.store.set_marks(SHARED, {OWNERS_LANGUAGE: written})  # for questions about guests

    async def recall(self, channel: Channel, name: str) -> str:
        return await self.store.mark(channel.name, name)

    async def remember(self, channel: Channel, marks: Mapping[str, str]) -> None:
        await self.store.set_marks(channel.name, marks)

    async def count(self, channel: Channel, name: str, more: int) -> None:
        await self.store.count(channel.name, name, more)

    # Taking messages in

    async def intake_for(self, row: SessionRow, item: inbox.InboxMessage, *, commands: bool = True) -> Intake:
        """Work out what a message to this very session causes. A slash command is decided here, so it never waits."""
        text, context = (redact(printable(each)) for each in (item.message.text, item.message.context))
        message = structs.replace(item.message, text=text, context=context)
        item = structs.replace(item, message=message, position=await self.store.length(row.id))
        if not (commands and (command := slash.find(item))):
            return Intake(row, inbox=[inbox.addressed(row, item)])
        session = self.session(row)
        await session.catch_up()
        with speaking(inbox.language_for(session, message)):
            return await command(session)

    async def accept(
        self, channel_name: str, key: str, intake: Intake, marks: Mapping[str, str] | None = None, *, wake: bool = True
    ) -> None:
        """Store all that a message causes, unless its key was seen before, and set that going."""
        if await self.store.accept(channel_name, key, intake, marks or {}) and wake:
            await self.dispatch(intake)

    async def dispatch(self, intake: Intake) -> None:
        """Wake each session that a stored intake has an item for, and send its replies."""
        for session_id in dict(intake.inbox):
            row = intake.session if session_id == intake.session.id else await self.store.session(session_id)
            if row:
                await self.wake(row)
        if intake.replies:
            self.flush_outbox(intake.session.channel, intake.session.chat)

    # Running sessions

    def session(self, row: SessionRow) -> Session:
        """Return the one object for this session in this process. Its state may be behind the journal."""
        known = self._sessions.pop(row.id, None)
        session = self._sessions[row.id] = known or self._open(row)
        if len(self._sessions) > KEPT_OPEN + len(self._runners.running):
            longest_idle = next(key for key in self._sessions if key not in self._runners.running)
            del self._sessions[longest_idle]
        return session

    def workspace_for(self, conversation: Conversation, user: User) -> Path:
        """Return the folder in which a new session of this user works."""
        return policy.workspace_for(conversation, user, self.project, self.state)

    def workspace(self, row: SessionRow) -> Workspace:
        """Return a session's folders, with what it may see of this machine."""
        settings = self.services.settings
        return Workspace(
            Path(row.workspace),
            self.state,
            row.id,
            self._skill_folders,
            settings.sandbox,
            policy.hidden_from(row, self.project),
            settings.protect,
            temporary=not self.store.backend.lasting,
        )

    async def wake(self, row: SessionRow) -> None:
        """Have a session look at its inbox."""
        if runner := self._runners.running.get(row.id):
            await runner.notify()
        self._runners.wake(row.id, lambda: Runner(self.session(row), self.channels, self.team, self.session))

    async def run_until_idle(self, row: SessionRow) -> Session:
        """Run a session until it is the user's turn and its mail is out."""
        await self.wake(row)
        while not await self._runners.finished(row.id, ROUNDS):
            await self.wake(row)  # another process may have sent a stop
        await self.drain_outbox(row)
        return self.session(row)

    async def recover(self, channel: Channel) -> None:
        """Take up whatever a crash or another process has left in the store."""
        rows = await self.store.sessions_with_work(channel.name)
        await self._resume(channel, [row for row in rows if policy.is_served(channel, row)])
        for chat in await self.store.chats_with_mail(channel.name):
            self.flush_outbox(channel.name, chat)

    async def _resume(self, channel: Channel, rows: Sequence[SessionRow]) -> None:
        for row in rows:
            await self.wake(row)
            await asyncio.sleep(0)  # there can be thousands

    def _open(self, row: SessionRow) -> Session:
        workspace, rights = self.workspace(row), policy.rights_of(row)
        workspace.root.mkdir(parents=True, exist_ok=True)
        limits = channel.limits if (channel := self.channels.get(row.channel)) else ELSEWHERE
        services = self.services if rights.owners_tools else self.services.without_sources()
        return Session(row, services, workspace, self, Recipient(limits.in_chat, limits.file_out, limits.window))

    # Delivering

    def flush_outbox(self, channel_name: str, chat: str) -> None:
        """Have a chat's outbox emptied, if this process serves its channel."""
        if channel_name in self.served:
            channel = self.channels[channel_name]
            self._couriers.wake((channel_name, chat), lambda: Courier(self.store, self.state, channel, chat))

    async def drain_outbox(self, row: SessionRow) -> None:
        """Empty the outbox of a session's chat, and wait for that."""
        self.flush_outbox(row.channel, row.chat)
        await self._couriers.finished((row.channel, row.chat))

    # What a session calls

    def mail_for(self, session: Session, event: Event) -> list[Mail]:
        channel = self.channels.get(session.row.channel)
        owner = owner_account(channel) if channel else ""
        return rendering.mail(session, event, owners_chat=channel.private_chat(owner) if channel and owner else "")

    def on_mail(self, session: Session, chat: str) -> None:
        self.flush_outbox(session.row.channel, chat)

    def on_events(self, session: Session, start: int, events: Sequence[Event], *, recorded_here: bool) -> None:
        row, channel = session.row, self.channels.get(session.row.channel)
        if recorded_here and events:
            for ended in (event for event in events if isinstance(event, Ended)):
                log.info("%s: the task of %s ended as %s. %s", row.channel, row.chat, ended.status, ended.reason)
            if channel and channel.limits.in_chat and session.state.active:
                self.presences.wake(row.id, lambda: Presence(session, channel))
        self.subscribers.publish_events(session, start, events, recorded_here=recorded_here)

    def streaming(self, session: Session) -> AbstractContextManager[None]:
        return self._drafts.streaming(session)

    async def on_job_end(self, row: SessionRow, ended: JobEnded) -> None:
        await self.store.put(*inbox.addressed(row, ended))
        await self.wake(row)

    async def dismiss(self, lead: Session) -> list[Event]:
        return await self.team.dismiss(lead)

    async def runs_elsewhere(self, session: Session) -> bool:
        return False

    # Ending

    async def close(self) -> None:
        """Stop all work. Unfinished tasks stay as they are, and go on at the next start."""
        self.store.stop_waiting()
        await self.presences.cancel()
        await self._runners.cancel()
        await self.team.aclose()
        await self.stop_serving(*self.served)

    async def stop_serving(self, *channels: str) -> None:
        """Stop delivering to these channels, once the sends under way have ended."""
        self.served -= set(channels)
        couriers = {key: each for key, each in self._couriers.running.items() if each.channel.name in channels}
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(GRACE):
                await asyncio.gather(*(courier.sending.acquire() for courier in couriers.values()))
        await self._couriers.cancel(couriers)
