"""The one writer of a session's journal. It moves the inbox in, and steps the loop until it rests."""

import asyncio
import logging
import time
from collections.abc import Mapping

import msgspec

from athlete.agent import loop
from athlete.agent.events import Ended
from athlete.agent.session import Session
from athlete.errors import AthleteError
from athlete.host import inbox, locks
from athlete.host.channel import Channel, Text
from athlete.host.inbox import Letter, Stop
from athlete.settings.language import language, say
from athlete.store.database import StoreError
from athlete.store.store import StalePosition

log = logging.getLogger(__name__)

STRAGGLERS = 1.2  # seconds to wait for the rest of an album
LOCK_POLL = 0.2


class NotServed(AthleteError):
    """Another process has to go on with this session."""


class Runner:
    def __init__(self, session: Session, channels: Mapping[str, Channel]) -> None:
        self.session, self.channels = session, channels
        self._turn: asyncio.Task[bool] | None = None

    async def run(self) -> None:
        while True:
            with locks.claim(self.session.workspace.state, self.session.row.id) as mine:
                if mine:
                    return await self._run_to_rest()
            await asyncio.sleep(LOCK_POLL)

    def interrupt(self) -> None:
        """Cancel the step under way. The next one begins with a look at the inbox."""
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()

    async def _run_to_rest(self) -> None:
        await self.session.catch_up()
        try:
            while True:
                turn = self._turn = asyncio.create_task(self._take_turn())
                await asyncio.wait([turn])
                await self.session.settled()
                if not turn.cancelled() and not turn.result():
                    return
        finally:
            self.interrupt()
            await asyncio.wait([turn])
            await self.session.settled()

    async def _take_turn(self) -> bool:
        """Do one thing. False if there was nothing to do."""
        session = self.session
        language.set(inbox.language_for(session))
        items = await inbox.waiting(session)
        letters = [(row, item) for row, item in items.items() if isinstance(item, Letter)]
        at_hand: list[int] = []
        try:
            if stops := [(row, item) for row, item in items.items() if isinstance(item, Stop)]:
                at_hand = [stops[0][0]]
                await self._stop(*stops[0], letters)
            elif letters:
                at_hand = [letters[0][0]]
                await self._receive(letters)
            elif session.state.due in ("rest", "wait"):
                return False
            else:
                await loop.step(session)
        except (StoreError, StalePosition, NotServed):
            raise
        except Exception as error:
            log.exception("session %s failed", session.row.id)
            ended = Ended("failed", reason=say("internal_error", cause=repr(error)))
            await session.record(*await loop.abandon(session), ended, taken=at_hand)
        return True

    async def _receive(self, letters: list[tuple[int, Letter]]) -> None:
        session, last = self.session, letters[-1][1]
        if last.message.more and 0 < (wait := last.at + STRAGGLERS - time.time()) <= STRAGGLERS:
            return await asyncio.sleep(wait)
        rows, letter = inbox.joined(letters)
        channel = self.channels.get(letter.channel)
        if letter.message.attachments and not channel:
            raise NotServed(say("waits_for_service"))
        happened = await inbox.receive(session, letter, channel)
        stale = [] if happened else [msgspec.json.encode(Text(say("question_closed")))]
        return await session.record(*happened, taken=rows, mail=stale)

    async def _stop(self, row: int, stop: Stop, letters: list[tuple[int, Letter]]) -> None:
        """End the task, with the messages that came before the stop. Their files are still fetched, afterwards."""
        session = self.session
        earlier = {at: letter for at, letter in letters if at < row and letter.at > session.state.stopped_at}
        if session.state.due == "rest" and not earlier:
            reply = msgspec.json.encode(Text(say("nothing_to_stop")))
            await session.record(taken=[row], mail=[] if stop.quiet else [reply])
        else:
            unread = [inbox.received(session, letter) for letter in earlier.values() if not letter.message.button]
            await session.record(
                *await loop.abandon(session),
                *unread,
                Ended("stopped", reason=say("replaced") if stop.quiet else "", at=stop.at),
                taken=[row, *(at for at, letter in earlier.items() if not letter.message.attachments)],
            )
