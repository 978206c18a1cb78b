"""Shows a chat that its task is under way: typing, a status, and the answer as it streams. None of it is kept."""

import asyncio
import contextlib
import string

from athlete.agent.prompt import describe
from athlete.agent.session import Session
from athlete.host.channel import Channel, ChannelError, Progress
from athlete.host.commands.views import plan_lines
from athlete.settings.secrets import redact

FIRST, EVERY, TYPING_EVERY = 0.3, 1, 4  # seconds; a quick answer needs none of this
SHORTEST_DRAFT = 200
LONGEST_STATUS = 3000


def settled_draft(session: Session) -> str:
    """The last word waits, as it may be the first half of a key."""
    return redact("".join(session.draft)).rstrip(string.ascii_letters + string.digits + "-_:")


def progress(session: Session) -> Progress:
    state, settled = session.state, settled_draft(session)
    calls = list(state.pending.values()) or (state.last.calls[-1:] if state.task.calls else ())
    status = "\n".join([*plan_lines(session), *(f"· {describe(call)}" for call in calls[:1])])
    return Progress(status[-LONGEST_STATUS:], settled if len(settled) >= SHORTEST_DRAFT else "")


class Presence:
    def __init__(self, session: Session, channel: Channel) -> None:
        self.session, self.channel = session, channel

    async def run(self) -> None:
        chat, shown, ticks = self.session.row.chat, Progress(), 0
        await asyncio.sleep(FIRST)
        while self.session.state.active:
            pause: float = EVERY
            try:
                if ticks % TYPING_EVERY == 0:
                    await self.channel.typing(chat)
                if ticks and (now := progress(self.session)) != shown:
                    await self.channel.show(chat, now)
                    shown = now
            except ChannelError as error:
                pause = getattr(error, "wait", None) or TYPING_EVERY
            ticks += 1
            await asyncio.sleep(pause)
        with contextlib.suppress(ChannelError):  # also after no tick: a status can be left from before a restart
            await self.channel.rest(chat)
