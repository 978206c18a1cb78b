"""Shows a chat that its task is under way: typing, a status, and the answer as it streams. None of it is kept."""

import asyncio
import contextlib
import secrets

from athlete.agent.prompt import describe
from athlete.agent.session import Session
from athlete.host.channel import Channel, ChannelError, Progress, Text
from athlete.host.commands.views import plan_lines
from athlete.host.drafts import draft_of

FIRST, EVERY, TYPING_EVERY = 0.3, 1, 4  # seconds; a quick answer needs none of this
SHORTEST_DRAFT = 200
LONGEST_STATUS = 3000


def progress(session: Session) -> Progress:
    """Return how a session's task stands: its plan, its latest call, and its answer so far."""
    state, draft = session.state, draft_of(session)
    calls = list(state.pending.values()) or (state.last.calls[-1:] if state.task.calls else ())
    status = "\n".join([*plan_lines(session), *(f"· {describe(call)}" for call in calls[:1])])
    return Progress(status[-LONGEST_STATUS:], draft if len(draft) >= SHORTEST_DRAFT else "", session.row.thread)


class Presence:
    """Keeps a chat up to date for as long as one session is at work."""

    def __init__(self, session: Session, channel: Channel) -> None:
        self.session, self.channel, self.store = session, channel, session.services.store
        self.chat = session.row.chat
        # The status message's id is a mark, so that a task which outlives a crash keeps its one message.
        self._mark = f"status:{self.chat} {session.row.thread}".strip()

    async def run(self) -> None:
        """Show typing and progress until the session stops working, and then take them away."""
        shown = Progress(thread=self.session.row.thread)
        ticks = 0
        await asyncio.sleep(FIRST)
        while self.session.state.active:
            pause: float = EVERY
            try:
                if ticks % TYPING_EVERY == 0:
                    await self.channel.typing(self.chat)
                if ticks and (now := progress(self.session)) != shown:
                    await self._show(now)
                    shown = now
            except ChannelError as error:
                pause = getattr(error, "wait", None) or TYPING_EVERY
            ticks += 1
            await asyncio.sleep(pause)
        with contextlib.suppress(ChannelError):  # also after no tick: a status can be left from before a restart
            await self.channel.rest(self.chat)
            if self.channel.abilities.edits and (message_id := await self.store.mark(self.channel.name, self._mark)):
                await self.store.set_marks(self.channel.name, {self._mark: ""})
                await self.channel.delete(self.chat, message_id)

    async def _show(self, now: Progress) -> None:
        channel = self.channel
        await channel.show(self.chat, now)
        if now.draft or not (now.status and channel.abilities.edits):
            return
        message = Text(channel.literal(now.status), thread=now.thread, quiet=True)
        if message_id := await self.store.mark(channel.name, self._mark):
            await channel.edit(self.chat, message_id, message)
        elif message_id := await channel.send(self.chat, message, secrets.token_hex(8)) or "":
            await self.store.set_marks(channel.name, {self._mark: message_id})
