"""The one writer of a session's journal. It moves the inbox in, and steps the loop until it rests."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Mapping

import msgspec

from athlete.agent import loop
from athlete.agent.session import Session
from athlete.errors import AthleteError
from athlete.host import inbox, locks
from athlete.host.channel import Channel, ChannelError, Text
from athlete.host.inbox import Item, Letter, Stop
from athlete.settings.language import language, say

log = logging.getLogger(__name__)

STRAGGLERS = 1.2  # seconds to wait for the rest of an album
LOCK_POLL = 0.2
TYPING_FIRST, TYPING_EVERY = 0.3, 4


class Runner:
    def __init__(self, session: Session, channels: Mapping[str, Channel], post: Callable[[str, str], None]) -> None:
        self.session, self.channels, self.post = session, channels, post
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
        typing = asyncio.create_task(self._keep_typing())
        try:
            while True:
                turn = self._turn = asyncio.create_task(self._take_turn())
                await asyncio.wait([turn])
                await self.session.settled()
                if not turn.cancelled() and not turn.result():
                    return
        finally:
            typing.cancel()
            self.interrupt()
            await asyncio.wait([typing, turn])
            await self.session.settled()

    async def _take_turn(self) -> bool:
        """Do one thing. False if there was nothing to do."""
        session = self.session
        language.set(inbox.language_for(session))
        items = await inbox.waiting(session)
        try:
            if stop := next((row for row, item in items.items() if isinstance(item, Stop)), None):
                await self._stop({row: item for row, item in items.items() if row <= stop})
            elif items and session.state.due != "act":  # a message must not come between a call and its result
                await self._receive(items)
            elif session.state.due == "rest":
                return False
            else:
                await loop.step(session)
        except AthleteError:
            raise
        except Exception as error:
            log.exception("session %s failed", session.row.id)
            ending = loop.halt(session, "failed", say("internal_error", cause=repr(error)))
            await session.record(*ending, taken=list(items))
        return True

    async def _receive(self, items: Mapping[int, Item]) -> None:
        letters = [(row, item) for row, item in items.items() if isinstance(item, Letter)]
        (row, first), (_, last) = letters[0], letters[-1]
        if last.message.more and 0 < (wait := last.at + STRAGGLERS - time.time()) <= STRAGGLERS:
            await asyncio.sleep(wait)
        else:
            happened = await inbox.receive(self.session, first, self.channels.get(first.channel))
            await self.session.record(*happened, taken=[row])

    async def _stop(self, items: Mapping[int, Item]) -> None:
        """End the task, together with the messages that came before the stop."""
        session = self.session
        *earlier, stop = items.values()
        if session.state.due == "rest" and not earlier:
            if isinstance(stop, Stop) and not stop.quiet:
                await session.agent.store.queue(session.row, msgspec.json.encode(Text(say("nothing_to_stop"))))
                self.post(session.row.channel, session.row.chat)
            return await session.record(taken=list(items))
        *results, ended = loop.halt(session, "stopped")
        unread = [await inbox.receive(session, item, None) for item in earlier if isinstance(item, Letter)]
        return await session.record(*results, *(each for one in unread for each in one), ended, taken=list(items))

    async def _keep_typing(self) -> None:
        await asyncio.sleep(TYPING_FIRST)
        while channel := self.channels.get(self.session.row.channel):
            with contextlib.suppress(ChannelError):
                await channel.typing(self.session.row.chat)
            await asyncio.sleep(TYPING_EVERY)
