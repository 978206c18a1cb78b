"""The one writer of a session's journal. It moves the inbox in, and steps the loop until it rests."""

import asyncio
import logging
import time
from collections.abc import Container, Mapping
from typing import Protocol, TypeVar

import msgspec

from athlete.agent import loop
from athlete.agent.session import Session, SessionOpener
from athlete.errors import AthleteError, Declined
from athlete.host import inbox, locks
from athlete.host.channel import Channel, Text
from athlete.host.inbox import InboxMessage, LeadEvents, Stop, Undo
from athlete.host.intake import messages
from athlete.host.sessions import latest_change
from athlete.journal.due import Due
from athlete.journal.events import Crashed, Ended, JobEnded
from athlete.plans.scheduler import Scheduler, Team
from athlete.settings.language import language, say
from athlete.store.database import StoreError
from athlete.store.store import StalePosition
from athlete.workspace import watching

log = logging.getLogger(__name__)
T = TypeVar("T")

ALBUM_WAIT = 1.2  # seconds to wait for the rest of an album
MOST_CRASHES = 4  # in a row, with no call finished between them


class NotServed(AthleteError):
    """Another process has to go on with this session."""


class Workers(Team, Protocol):
    """A session's workers, as its runner sees them."""

    async def refresh_leads(self, session: Session) -> None:
        """Bring what a session sees of its leads up to date."""

    def is_running(self, lead: Session) -> bool:
        """Return whether any of a lead's workers is running."""

    async def release(self, lead: Session) -> None:
        """Let go of a lead's workers, since its runner is leaving."""


class Runner:
    """Holds one session for a while: takes what is in its inbox, and steps its loop until it rests."""

    def __init__(
        self,
        session: Session,
        channels: Mapping[str, Channel],
        team: Workers,
        others: SessionOpener | None = None,
    ) -> None:
        """`others` opens the chat's other sessions, which an undo may mean. A worker has no chat."""
        self.session, self.channels, self.team, self._others = session, channels, team, others
        self.scheduler = Scheduler(session, team)
        self.leaving = False
        self._seen: Container[int] = ()
        """The inbox as the turn found it. A turn that sees to a stop must not be cut short by that same stop."""
        self._at_hand: list[int] = []
        """The rows of the inbox that this turn deals with. If it fails they are taken out, or it would fail again."""
        self._turn: asyncio.Task[bool] | None = None

    async def run(self) -> None:
        """Wait for the session's lock, and run the session until it rests."""
        async with locks.turn(self.session.workspace.state, self.session.row.id) as crashed:
            await self.hold(crashed)

    async def hold(self, crashed: bool) -> None:
        """Run a session that nobody else does. After a crash the first thing is an event, which fences off a zombie."""
        try:
            await self.session.catch_up()
            if crashed:
                await self._recover()
            await self._run_to_rest()
        finally:
            try:
                await self.team.release(self.session)
            finally:
                await self.session.jobs.close()
                await watching.drop_spare_links(self.session.workspace)

    async def notify(self) -> None:
        """Have it look at its inbox: at once for a stop, else after its current step."""
        items = await inbox.waiting(self.session)
        if any(isinstance(item, Stop) and row not in self._seen for row, item in items.items()):
            self.interrupt()
        self.session.notified.set()

    def interrupt(self) -> None:
        """Cancel the step under way. The next one begins with a look at the inbox."""
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()

    def leave(self) -> None:
        """End after the step under way."""
        self.leaving = True
        self.session.notified.set()

    async def _recover(self) -> None:
        """Record a crash, or end the task if it has crashed too often."""
        session = self.session
        language.set(inbox.language_for(session))
        if session.state.crashes + 1 < MOST_CRASHES:
            await session.record(Crashed())
            return
        # With no task under way, it may be an attachment that does it. Its message's words are kept.
        items = {} if session.state.busy else await inbox.waiting(session)
        with_files = [(row, item) for row, item in _of_kind(items, InboxMessage) if item.message.attachments]
        suspects = with_files[:1]
        if suspects or session.state.busy:
            words = [messages.received(session, item) for _, item in suspects]
            parked = Ended("not_done", reason=say("parked", count=MOST_CRASHES))
            await session.record(*await loop.abandon(session), *words, parked, taken=[row for row, _ in suspects])

    async def _run_to_rest(self) -> None:
        try:
            while True:
                turn = self._turn = asyncio.create_task(self._take_turn())
                await asyncio.wait([turn])
                await self.session.settled()
                is_idle = not turn.cancelled() and not turn.result()
                if is_idle or self.leaving:
                    return
        finally:
            self.interrupt()
            await asyncio.wait([turn])
            await self.session.settled()

    async def _take_turn(self) -> bool:
        """Do one thing. False if there was nothing to do."""
        items = await self._read_inbox()
        self._at_hand = []
        try:
            return await self._handle_next(items) or await self._work()
        except (StoreError, StalePosition, NotServed):
            raise
        except Declined as error:
            await self.session.record(taken=self._at_hand, mail=[msgspec.json.encode(Text("", str(error)))])
        except Exception as error:
            log.exception("session %s failed", self.session.row.id)
            ended = Ended("failed", reason=say("internal_error", cause=repr(error)))
            await self.session.record(*await loop.abandon(self.session), ended, taken=self._at_hand)
        return True

    async def _read_inbox(self) -> dict[int, inbox.Item]:
        """Bring the session up to date for a turn, and return what waits for it."""
        session = self.session
        language.set(inbox.language_for(session))
        session.notified.clear()
        await self.team.refresh_leads(session)
        self._seen = items = await inbox.waiting(session)
        if items and session.position:  # a memory may have been erased from its journal
            await session.catch_up()
        return items

    async def _handle_next(self, items: Mapping[int, inbox.Item]) -> bool:
        """See to the most urgent thing: ended jobs, a stop, lost jobs, then the inbox in order. False if none waits."""
        session = self.session
        unread = _of_kind(items, InboxMessage)
        first_row, first = next(iter(items.items()), (0, None))
        if ends := _of_kind(items, JobEnded):
            await self._end_jobs(dict(ends))
        elif stops := _of_kind(items, Stop):
            row, stop = stops[0]
            self._at_hand = [row]
            await self._stop(row, stop, unread)
        elif lost := [job for job in session.state.live_jobs if job.id not in session.jobs.running]:
            await session.record(*[await session.jobs.lost(job) for job in lost])
        elif isinstance(first, LeadEvents):
            await session.record(*first.events, taken=[first_row])
        elif isinstance(first, Undo):
            self._at_hand = [first_row]
            await latest_change.carry_out(session, self._others, first, first_row)
        elif unread:
            self._at_hand, _ = messages.joined(unread)
            await self._receive(unread)
        else:
            return False
        return True

    async def _work(self) -> bool:
        """With the inbox empty, advance the plan, or step the loop, or wait. False if it is time to leave."""
        session, state = self.session, self.session.state
        if await self.scheduler.advance():
            return True
        # No command reaches a scheduled run that has ended, so nobody could stop a server that it left.
        in_reach = session.recipient.in_chat and session.row.channel in self.channels and session.row.kind == "chat"
        serving = bool(state.live_jobs) and in_reach
        # A worker that ended since the scheduler looked has notified the session.
        expecting = session.awaited_jobs() or self.team.is_running(session) or session.notified.is_set()
        if state.at_rest and (state.task.plan.runs or (state.live_jobs and not serving)):
            await session.record(*await loop.abandon(session))
        elif state.busy or (state.due is Due.WAIT_FOR_WORK and not expecting):
            await loop.step(session)
        elif (expecting or serving) and not self.leaving:
            await session.jobs.prewarmer.close()
            await session.notified.wait()  # they live in this process, so it keeps the session
        else:
            return False
        return True

    async def _end_jobs(self, ends: Mapping[int, JobEnded]) -> None:
        live = {job.id for job in self.session.state.live_jobs}
        await self.session.record(*(ended for ended in ends.values() if ended.id in live), taken=list(ends))
        for ended in ends.values():
            self.session.jobs.forget(ended.id)

    async def _receive(self, unread: list[tuple[int, InboxMessage]]) -> None:
        """Record the next message, unless more parts of the latest may still arrive."""
        session = self.session
        _, last = unread[-1]
        if last.message.more and 0 < (wait := last.at + ALBUM_WAIT - time.time()) <= ALBUM_WAIT:
            await asyncio.sleep(wait)
            return
        rows, item = messages.joined(unread)
        channel = self.channels.get(item.channel)
        if item.message.attachments and not channel:
            raise NotServed(say("waits_for_service"))
        happened = await messages.receive(session, item, channel, rows[0] in session.state.stopped_letters)
        stale = [] if happened else [msgspec.json.encode(Text(say("question_closed")))]
        await session.record(*happened, taken=rows, mail=stale)

    async def _stop(self, row: int, stop: Stop, unread: list[tuple[int, InboxMessage]]) -> None:
        """End the task, with the messages that came before the stop. Their files are still fetched, afterwards."""
        session = self.session
        told = [at for at, item in (await inbox.waiting(session)).items() if at < row and isinstance(item, LeadEvents)]
        earlier = {at: item for at, item in unread if at < row and at not in session.state.stopped_letters}
        if session.state.at_rest and not earlier:
            reply = msgspec.json.encode(Text(say("stopped" if session.state.live_jobs else "nothing_to_stop")))
            await session.record(*await loop.abandon(session), taken=[row, *told], mail=[] if stop.quiet else [reply])
        else:
            words = [messages.received(session, item) for item in earlier.values() if not item.message.button]
            with_files = tuple(at for at, item in earlier.items() if item.message.attachments)
            await session.record(
                *await loop.abandon(session),
                *words,
                Ended("stopped", reason=say("replaced") if stop.quiet else "", at=stop.at, stopped_letters=with_files),
                taken=[row, *told, *(at for at in earlier if at not in with_files)],
            )


def _of_kind(items: Mapping[int, inbox.Item], kind: type[T]) -> list[tuple[int, T]]:
    """Return the items of one type, each after its row."""
    return [(row, item) for row, item in items.items() if isinstance(item, kind)]
