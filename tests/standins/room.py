"""A channel inside the test's own process."""

import secrets
from collections import defaultdict

from athlete.host.channel import Channel, Inbound, Limits
from athlete.store.store import SessionRow


class Room(Channel):
    name, limits = "room", Limits(text=None, file_in=1 << 20, file_out=0)

    def __init__(self):
        self.allowed, self.sent = ["1", "2"], []
        self.sent_to = defaultdict(list)

    async def send(self, chat, message, key):
        self.sent.append(f"{message.markdown}\n{message.receipt}".strip())
        self.sent_to[chat].append(self.sent[-1])

    async def fetch(self, attachment, to):
        to.write_text(attachment.handle)

    async def say(self, text, user="1", **fields):
        """Returns the last thing that the chat was told."""
        await self.host.submit(self, Inbound(secrets.token_hex(), user, text, **fields))
        if row := await self.host.store.current_session(self.name, user):
            await self.host.run_until_idle(row)
        for chat in self.allowed:
            await self.host.drain_outbox(SessionRow("", self.name, chat, "", 0))
        return self.sent_to[user][-1]
