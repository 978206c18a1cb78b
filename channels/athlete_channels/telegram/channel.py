"""The Telegram channel. It polls by itself, since the library's Updater acknowledges before work is stored."""

import asyncio
import contextlib
from collections.abc import Iterator
from datetime import timedelta
from pathlib import Path

from telegram import Bot, InputFile, LinkPreviewOptions, error

from athlete.errors import SettingsError
from athlete.host.channel import Attachment, ChannelError, Door, File, Limits, Outage, Outbound, Service, SignedOut
from athlete.settings.language import say
from athlete.settings.schema import Settings
from athlete.settings.secrets import redact
from athlete_channels.telegram import formatting, updates
from athlete_channels.telegram.transport import Transport

POLL_SECONDS = 50
LONGEST_CAPTION = 1024
NO_PREVIEW = LinkPreviewOptions(is_disabled=True)  # Telegram would fetch any address that a page talked the model into


class Telegram(Service):
    def __init__(self, settings: Settings) -> None:
        if not settings.telegram_token:
            raise SettingsError(say("telegram_no_token"))
        if not settings.telegram_allowed_user_ids:
            raise SettingsError(say("telegram_nobody_allowed"))
        bot_id, colon, _ = settings.telegram_token.partition(":")
        if not (colon and bot_id.isdigit()):
            raise SettingsError(say("telegram_wrong_token"))
        self.name = f"telegram:{bot_id}"
        self.allowed = settings.telegram_allowed_user_ids
        self.limits = Limits(text=4096, file_in=20 << 20, file_out=50_000_000)
        self.url = settings.telegram_api_base_url.rstrip("/")
        self._transport = Transport(self.url, settings.telegram_proxy_url)
        self._bot = Bot(
            settings.telegram_token, f"{self.url}/bot", f"{self.url}/file/bot", self._transport, self._transport
        )
        self._offset: int | None = None

    async def connect(self) -> str:
        with self._translated():
            await self._bot.initialize()
        return f"@{self._bot.username}"

    async def aclose(self) -> None:
        await self._transport.shutdown()

    async def poll(self, door: Door) -> None:
        with self._translated():
            try:
                batch = await self._bot.get_updates(self._offset, timeout=POLL_SECONDS, allowed_updates=updates.KINDS)
            except error.Conflict as conflict:
                if "webhook" not in conflict.message.lower():
                    raise Outage(say("telegram_second_poller")) from None
                await self._bot.delete_webhook()
                return
        for update in batch:
            if message := updates.inbound(update):
                await door.submit(self, message)
        # Only now may the next poll acknowledge them. An old offset could swallow a new id, which can be lower.
        self._offset = batch[-1].update_id + 1 if batch else None

    async def send(self, chat: str, message: Outbound) -> None:
        with self._translated():
            if isinstance(message, File):
                document = InputFile(await asyncio.to_thread(Path(message.copy).read_bytes), message.name)
                caption = message.caption[:LONGEST_CAPTION] or None
                await self._bot.send_document(chat, document, caption)
                return
            text, entities = formatting.render(message.markdown)
            try:
                await self._bot.send_message(chat, text, entities=entities, link_preview_options=NO_PREVIEW)
            except error.BadRequest:
                if not entities:
                    raise
                await self._bot.send_message(chat, message.markdown, link_preview_options=NO_PREVIEW)

    async def fetch(self, attachment: Attachment, to: Path) -> None:
        with self._translated():
            file = await self._bot.get_file(attachment.handle)
            try:
                data = await file.download_as_bytearray()
            except error.InvalidToken:  # the library's name for any 404
                raise ChannelError(say("attachment_gone")) from None
        await asyncio.to_thread(to.write_bytes, data)

    async def typing(self, chat: str) -> None:
        with self._translated():
            await self._bot.send_chat_action(chat, "typing")

    def length(self, markdown: str) -> int:
        return formatting.length(markdown)

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        """The library's errors as the host's, without the token that their texts can hold."""
        try:
            yield
        except error.InvalidToken:
            raise SignedOut(say("telegram_wrong_token")) from None
        except error.RetryAfter as flood:
            wait = flood.retry_after
            raise Outage(say("telegram_flood"), wait.total_seconds() if isinstance(wait, timedelta) else wait) from None
        except (error.BadRequest, error.Forbidden) as refusal:
            raise ChannelError(redact(refusal.message)) from None
        except error.TelegramError as failure:
            raise Outage(redact(say("telegram_unreachable", url=self.url, cause=failure.message))) from None
