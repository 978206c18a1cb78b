"""Empties one chat's outbox, in order. A message leaves the outbox only after the channel has taken it."""

import asyncio
import logging
import secrets
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec
from msgspec import structs

from athlete.host.channel import (
    RETRY,
    Channel,
    ChannelError,
    File,
    Held,
    NextSend,
    Outage,
    Outbound,
    Snag,
    Text,
    decode_outbound,
)
from athlete.host.delivery.splitting import split
from athlete.settings.language import say
from athlete.store.database import StoreError
from athlete.store.store import OutboxRow, Store
from athlete.workspace.paths import save

log = logging.getLogger(__name__)

MOST_SNAGS = 8  # tries, which span a minute
ANSWER, OPENING = "answer.md", 400


def parts(channel: Channel, message: Outbound) -> list[Outbound]:
    """Split a message into those that a channel takes."""
    if (limit := channel.limits.text) is None:
        return [message]
    if isinstance(message, File):
        if channel.length(message.caption) <= channel.limits.caption:
            return [message]
        return [*map(Text, split(message.caption, limit, channel.length)), structs.replace(message, caption="")]
    # Split apart first, so that a code block left open by the model cannot swallow the receipt.
    texts = (message.markdown, channel.literal(message.receipt))
    pieces = [piece for text in texts for piece in split(text, limit, channel.length)]
    if message.receipt:
        pieces[-2:] = split("\n\n".join(pieces[-2:]), limit, channel.length)
    return [*map(Text, pieces[:-1]), *(structs.replace(message, markdown=last, receipt="") for last in pieces[-1:])]


def _named(message: Outbound) -> str:
    return f"the file {message.name}" if isinstance(message, File) else "a message"


class Courier:
    """Sends one chat's mail through its channel, and tries again through outages."""

    def __init__(self, store: Store, state: Path, channel: Channel, chat: str) -> None:
        self.store, self.channel, self.chat = store, channel, chat
        self.answers = state / "answers"
        self.sending = asyncio.Lock()
        """Held from a send until its record. A crash in between doubles that message, so a clean exit waits."""
        self._failures = 0  # in a row
        self._snags = Counter[int]()

    async def run(self) -> None:
        """Send until the chat's outbox is empty, or the channel holds the rest."""
        while rows := await self.store.mail(self.channel.name, self.chat):
            mail = [structs.replace(decode_outbound(row.body), thread=row.thread) for row in rows]
            latest = await self.store.session(rows[-1].session)
            answer_to_come = bool(latest and latest.status == "working")
            chosen = await self.channel.next_send(self.chat, mail, answer_to_come)
            if not chosen:
                await self._hold(rows)
                return
            try:
                await self._send_part(rows[chosen.index], mail[chosen.index], chosen)
            except Held:  # the next message to or from this chat brings one more try
                await self._hold(await self.store.mail(self.channel.name, self.chat))
                return

    async def _send_part(self, row: OutboxRow, message: Outbound, form: NextSend) -> None:
        """Send the next part of a message, and record how that went."""
        if form.note and isinstance(message, Text) and not row.parts_sent:
            noted = structs.replace(message, receipt=f"{message.receipt}\n{form.note}".strip())
            if len(parts(self.channel, noted)) == 1:  # the note must not turn an answer that fits into a file
                message = noted
        pieces = [structs.replace(piece, thread=row.thread) for piece in parts(self.channel, message)]
        if isinstance(message, Text) and not row.parts_sent and len(pieces) > form.most_parts:
            await self.store.update_mail(structs.replace(row, body=self._as_file(message)))
            return
        if isinstance(message, File) and not form.caption:
            row = structs.replace(row, parts_sent=len(pieces) - 1)
        what, name = _named(message), self.channel.name
        try:
            async with self.sending:
                if pieces:
                    await self._send(pieces[row.parts_sent], f"{row.session}-{row.id}-{row.parts_sent}")
                await self._record(row, last=row.parts_sent + 1 >= len(pieces))
        except Held:
            raise
        except Outage as outage:
            if isinstance(outage, Snag):
                self._snags[row.id] += 1
            if self._snags[row.id] >= MOST_SNAGS:
                await self._give_up(row, message, outage)
                return
            self._failures += 1
            wait = RETRY.pause(self._failures, outage) or 0
            log.warning("%s: %s for %s waits %g s: %s", name, what, self.chat, wait, outage)
            await self.store.update_mail(structs.replace(row, problem=str(outage)))
            await asyncio.sleep(wait)
        except (ChannelError, OSError) as error:
            await self._give_up(row, message, error)
        else:
            if row.parts_sent + 1 >= len(pieces):
                log.info("%s: delivered %s to %s", name, what, self.chat)
                if isinstance(message, File):
                    Path(message.copy).unlink(missing_ok=True)

    async def _send(self, message: Outbound, key: str) -> None:
        try:
            await self.channel.send(self.chat, message, key)
        except (ChannelError, OSError, StoreError):
            raise
        except Exception as error:  # or this message would hold up the chat for ever
            log.exception("%s: %s", self.channel.name, say("channel_fault"))
            raise Snag(repr(error)) from error

    async def _record(self, row: OutboxRow, last: bool) -> None:
        self._failures = 0
        if last:
            await self.store.delivered(row.id)
        else:
            await self.store.update_mail(
                structs.replace(row, parts_sent=row.parts_sent + 1, state="pending", problem="")
            )

    def _as_file(self, message: Text) -> bytes:
        """Turn an answer that needs more sends than are left into its opening and one file."""
        copy = self.answers / secrets.token_hex(8)
        save(copy, f"{message.markdown}\n\n{message.receipt}".strip().encode())
        opening = split(message.markdown or message.receipt, OPENING)[0]
        lead = "\n\n".join(filter(None, (opening, say("answer_in_file", name=ANSWER), message.receipt[:OPENING])))
        return msgspec.json.encode(File(ANSWER, str(copy), lead, final=message.final))

    async def _hold(self, rows: Sequence[OutboxRow]) -> None:
        for row in rows:
            if row.state != "held":
                log.warning("%s: a message for %s is held until they write again", self.channel.name, self.chat)
                await self.store.update_mail(structs.replace(row, state="held", problem=say("held")))

    async def _give_up(self, row: OutboxRow, message: Outbound, error: Exception) -> None:
        """Mark a message as failed. For a file, queue words in its place."""
        log.error("%s: %s could not be delivered to %s: %s", self.channel.name, _named(message), self.chat, error)
        self._failures = 0
        if isinstance(message, File) and (session := await self.store.session(row.session)):
            instead = [Text("", say("file_undelivered", name=message.name, cause=error))]
            if (copy := Path(message.copy)).parent == self.answers and copy.exists():
                # The user has no other way to this answer. Each part leaves room to say that more are held.
                room = (self.channel.limits.text or 0) - OPENING
                instead = [*map(Text, split(copy.read_text("utf-8"), room, self.channel.length))]
            for each in instead:
                await self.store.queue(session, msgspec.json.encode(each))
        await self.store.update_mail(structs.replace(row, state="failed", problem=str(error)))
