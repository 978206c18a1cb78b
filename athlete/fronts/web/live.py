"""What the dashboard shows that is in no journal: a reply as it streams, and remarks such as why nothing was undone."""

import asyncio
import time

from athlete.host.channel import Text
from athlete.host.client import Client
from athlete.host.keyed_tasks import KeyedTasks
from athlete.host.subscriptions import Delivered, Streamed, Update
from athlete.store.store import SessionRow

LINGER = 5  # seconds for which a session is followed after a page last asked for it


class Live:
    """Listens to this process's messages, and to the sessions that pages have open."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.remarks: dict[str, str] = {}
        """Each chat's last message, if it was no answer."""
        self._followers = KeyedTasks[_Follower]()

    def update(self, update: Update) -> None:
        """Keep or clear a chat's remark. This is the listener for all of this process."""
        if isinstance(update, Delivered):
            self.remarks.pop(update.chat, None)
            if isinstance(message := update.message, Text) and not message.final:
                self.remarks[update.chat] = message.markdown or message.receipt

    def draft(self, row: SessionRow) -> str:
        """Return a session's reply so far, whichever process receives it, and go on following the session."""
        if row.id not in self._followers.running:
            self._followers.wake(row.id, lambda: _Follower(self._client, row))
        follower = self._followers.running[row.id]
        follower.wanted = time.monotonic()
        return follower.text

    async def aclose(self) -> None:
        await self._followers.cancel()


class _Follower:
    def __init__(self, client: Client, row: SessionRow) -> None:
        self.client, self.row = client, row
        self.text = ""
        self.wanted = time.monotonic()

    async def run(self) -> None:
        async with self.client.subscribe(self._update, self.row):
            while (left := self.wanted + LINGER - time.monotonic()) > 0:
                await asyncio.sleep(left)

    def _update(self, update: Update) -> None:
        if isinstance(update, Streamed):
            self.text = update.text
