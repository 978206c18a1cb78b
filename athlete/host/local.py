"""The channel of the owner at this machine. The terminal, the browser and Python share it, through a `Client`."""

import asyncio
import shutil
import sys
from pathlib import Path

from athlete.host.channel import Attachment, Channel, Limits, Outbound
from athlete.host.subscriptions import Subscribers
from athlete.store.store import LOCAL

UPLOADS = "uploads"
"""The folder of the state in which an uploaded file waits, in a folder of its own, until its session takes it."""


class LocalChannel(Channel):
    """Takes attachments from this machine's disk, and hands messages to this process's subscribers."""

    name = LOCAL
    limits = Limits(text=None, file_in=sys.maxsize, file_out=sys.maxsize, in_chat=False, caption=sys.maxsize)
    allowed = ()

    def __init__(self, state: Path, subscribers: Subscribers) -> None:
        self._uploads, self._subscribers = state / UPLOADS, subscribers

    async def send(self, chat: str, message: Outbound, key: str) -> None:
        self._subscribers.publish_message(chat, message)

    async def fetch(self, attachment: Attachment, to: Path) -> None:
        await asyncio.to_thread(shutil.copyfile, attachment.handle, to)
        if (folder := Path(attachment.handle).parent).parent == self._uploads:
            await asyncio.to_thread(shutil.rmtree, folder)
