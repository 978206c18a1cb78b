"""Empties one chat's outbox, in order. A message leaves the outbox only after the channel has taken it."""

import asyncio
import itertools
import logging
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec import structs

from athlete.host.channel import Channel, ChannelError, File, Outage, Outbound, Text, decode_outbound
from athlete.host.splitting import split
from athlete.settings.language import say
from athlete.store.store import OutboxRow, Store

log = logging.getLogger(__name__)

LONGEST_PAUSE = 30


def pauses() -> Iterator[float]:
    """Seconds to wait after each failure in a row."""
    return itertools.chain((0.5, 1, 2, 4, 8, 16), itertools.repeat(LONGEST_PAUSE))


def parts(channel: Channel, message: Outbound) -> list[Outbound]:
    if isinstance(message, File) or channel.limits.text is None:
        return [message]
    plain = re.sub(r"([\\`*_~\[\]<|$])", r"\\\1", message.receipt).replace("\n", "  \n")
    # Split apart first, so that a code block left open by the model cannot swallow the receipt.
    pieces = [piece for text in (message.markdown, plain) for piece in split(text, channel.limits.text, channel.length)]
    joined = split("\n\n".join(pieces[-2:]), channel.limits.text, channel.length) if plain else pieces[-2:]
    return [Text(piece, final=message.final) for piece in pieces[:-2] + joined]


class Courier:
    def __init__(self, store: Store, channel: Channel, chat: str) -> None:
        self.store, self.channel, self.chat = store, channel, chat
        self.sending = asyncio.Lock()
        """Held from a send until its record. A crash in between doubles that message, so a clean exit waits."""

    async def run(self) -> None:
        while rows := await self.store.mail(self.channel.name, self.chat):
            for row in rows:
                await self._deliver(row)

    async def _deliver(self, row: OutboxRow) -> None:
        message = decode_outbound(row.body)
        what = f"the file {message.name}" if isinstance(message, File) else "a message"
        pieces, waits = parts(self.channel, message), pauses()
        while True:
            try:
                async with self.sending:
                    if pieces:
                        await self.channel.send(self.chat, pieces[row.parts_sent])
                    if row.parts_sent + 1 >= len(pieces):
                        await self.store.delivered(row.id)
                        break
                    row, waits = structs.replace(row, parts_sent=row.parts_sent + 1, problem=""), pauses()
                    await self.store.progressed(row)
            except Outage as outage:
                wait = next(waits) if outage.wait is None else outage.wait
                log.warning("%s: %s for %s waits %g s: %s", self.channel.name, what, self.chat, wait, outage)
                await self.store.progressed(structs.replace(row, problem=str(outage)))
                await asyncio.sleep(wait)
            except (ChannelError, OSError) as error:
                log.error("%s: %s could not be delivered to %s: %s", self.channel.name, what, self.chat, error)
                return await self._give_up(row, message, error)
        log.info("%s: delivered %s to %s", self.channel.name, what, self.chat)
        if isinstance(message, File):
            Path(message.copy).unlink(missing_ok=True)
        return None

    async def _give_up(self, row: OutboxRow, message: Outbound, error: Exception) -> None:
        await self.store.progressed(structs.replace(row, state="failed", problem=str(error)))
        if isinstance(message, File) and (session := await self.store.session(row.session)):
            notice = Text(say("file_undelivered", name=message.name, cause=error))
            await self.store.queue(session, msgspec.json.encode(notice))
