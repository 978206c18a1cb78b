"""The Telegram channel. It polls by itself, since the library's Updater acknowledges before work is stored."""

import asyncio
import contextlib
import hashlib
import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import timedelta
from pathlib import Path
from urllib.parse import quote

from telegram import (
    Bot,
    InlineKeyboardButton,
    InlineKeyboardMarkup,
    InputFile,
    LinkPreviewOptions,
    Message,
    MessageEntity,
    Update,
    error,
)

from athlete.errors import SettingsError
from athlete.host.channel import (
    Abilities,
    Attachment,
    ChannelError,
    File,
    Limits,
    Outage,
    Outbound,
    Progress,
    Service,
    SignedOut,
    Text,
)
from athlete.settings.language import say
from athlete.settings.secrets import redact
from athlete.store.store import EXPIRING
from athlete_channels.telegram import formatting, updates
from athlete_channels.telegram.settings import TelegramSettings
from athlete_channels.telegram.transport import Transport

POLL_SECONDS = 50
OLD = 2 * 24 * 3600  # seconds after which an edit counts only if it is known to change the text
LARGEST = 2_000_000_000
DRAFT_ID, LONGEST_DRAFT = 1, 2000
NO_PREVIEW = LinkPreviewOptions(is_disabled=True)  # Telegram would fetch any address that a page talked the model into


class Telegram(Service):
    """A bot on Telegram's Bot API, in private chats."""

    abilities = Abilities(edits=True)

    def __init__(self, settings: TelegramSettings) -> None:
        if not settings.allowed_user_ids:
            raise SettingsError(say("telegram_nobody_allowed"))
        bot_id, colon, _ = settings.token.partition(":")
        if not (colon and bot_id.isdigit()):
            raise SettingsError(say("telegram_wrong_token"))
        self.name = f"telegram:{bot_id}"
        self.allowed = settings.allowed_user_ids
        self.url = settings.api_base_url.rstrip("/")
        self._self_hosted = self.url != TelegramSettings().api_base_url
        self.limits = Limits(
            text=4096,
            file_in=LARGEST if self._self_hosted else 20 << 20,  # that server says so itself if a file is too big
            file_out=LARGEST if settings.local_server else 50_000_000,
            caption=1024,
        )
        self._transport = Transport(self.url, settings.proxy_url)
        self._bot = Bot(settings.token, f"{self.url}/bot", f"{self.url}/file/bot", self._transport, self._transport)
        self._offset: int | None = None

    async def connect(self) -> str:
        with self._translated():
            await self._bot.initialize()
        return f"@{self._bot.username}"

    async def aclose(self) -> None:
        await self._transport.shutdown()

    async def announce(self, menus: Mapping[str, Mapping[str, str]]) -> None:
        with self._translated():
            for code, menu in menus.items():
                await self._bot.set_my_commands(list(menu.items()), language_code=None if code == "en" else code)

    async def _updates(self) -> Sequence[Update]:
        with self._translated():
            try:
                return await self._bot.get_updates(self._offset, timeout=POLL_SECONDS, allowed_updates=updates.KINDS)
            except error.Conflict as conflict:
                if "webhook" not in conflict.message.lower():
                    raise Outage(say("telegram_second_poller")) from None
                await self._bot.delete_webhook()
                return ()

    async def poll(self) -> None:
        batch = await self._updates()
        chats = defaultdict[object, list[Update]](list)
        for update in batch:
            chats[update.effective_user and update.effective_user.id].append(update)

        async def in_order(own: list[Update]) -> None:
            for update in own:
                await self._submit(update)

        await asyncio.gather(*map(in_order, chats.values()))  # side by side, they share a commit
        # Only now may the next poll acknowledge them. An old offset could swallow a new id, which can be lower.
        self._offset = batch[-1].update_id + 1 if batch else None

    async def sender_of(self, text: str) -> str:
        """Wait for someone to send this text. Nothing is acknowledged, so the service still gets every message."""
        while True:
            for message in filter(None, map(updates.inbound, await self._updates())):
                if message.text == text:
                    return message.user
            await asyncio.sleep(1)

    async def _submit(self, update: Update) -> None:
        message = updates.inbound(update)
        seen = {}
        if message and (typed := update.message or update.edited_message):
            mark = f"{EXPIRING}{message.user}:{typed.id}"
            seen = {mark: hashlib.sha256(updates.words(typed).encode(errors="replace")).hexdigest()[:16]}
            if update.edited_message:  # edits also fire when nothing visible changed
                before = await self.door.recall(self, mark)
                if before == seen[mark] or (not before and time.time() - typed.date.timestamp() > OLD):
                    return
        if message:
            await self.door.submit(self, message, seen)
        if pressed := update.callback_query:
            with contextlib.suppress(error.TelegramError):
                await pressed.answer()
                await pressed.edit_message_reply_markup()

    async def send(self, chat: str, message: Outbound, key: str) -> str:
        markdown = message.caption if isinstance(message, File) else message.markdown
        text, entities = formatting.render(markdown)
        with self._translated():
            try:
                return str((await self._post(chat, message, text, entities)).id)
            except error.BadRequest:
                if not entities:
                    raise
                return str((await self._post(chat, message, markdown, [])).id)

    async def _post(self, chat: str, message: Outbound, text: str, entities: Sequence[MessageEntity]) -> Message:
        if isinstance(message, File):
            name = re.sub(r"[\x00-\x1f\x7f]", " ", message.name)  # it travels in a header
            with open(message.copy, "rb") as file:
                document = InputFile(file, name, read_file_handle=False)
                return await self._bot.send_document(chat, document, text or None, caption_entities=entities or None)
        keys = [
            [InlineKeyboardButton(each[:60], callback_data=message.button(n))] for n, each in enumerate(message.options)
        ]
        buttons = InlineKeyboardMarkup(keys) if keys else None
        return await self._bot.send_message(
            chat,
            text,
            entities=entities,
            link_preview_options=NO_PREVIEW,
            reply_markup=buttons,
            disable_notification=message.quiet or None,
        )

    async def fetch(self, attachment: Attachment, to: Path) -> None:
        with self._translated():
            try:
                path = (await self._bot.get_file(attachment.handle)).file_path or ""
            except error.BadRequest as refusal:
                raise ChannelError(
                    say("attachment_refused") if "too big" in refusal.message else refusal.message
                ) from None
            # The library makes a URL of the path unless a local file has that name, even one in the workspace.
            path = path.removeprefix(f"{self._bot.base_file_url}/")
            if os.path.isabs(path) and self._self_hosted:
                await asyncio.to_thread(shutil.copyfile, path, to)
            else:
                await self._transport.download(f"{self._bot.base_file_url}/{quote(path)}", to)

    async def typing(self, chat: str) -> None:
        with self._translated():
            await self._bot.send_chat_action(chat, "typing")

    async def show(self, chat: str, progress: Progress) -> None:
        if progress.draft:
            with self._translated():
                await self._bot.send_message_draft(int(chat), DRAFT_ID, progress.draft[-LONGEST_DRAFT:])

    async def edit(self, chat: str, message_id: str, message: Text) -> None:
        text, entities = formatting.render(message.markdown)
        with self._translated(), contextlib.suppress(error.BadRequest):  # it is as before, or the user deleted it
            await self._bot.edit_message_text(
                text, chat, int(message_id), entities=entities or None, link_preview_options=NO_PREVIEW
            )

    async def delete(self, chat: str, message_id: str) -> None:
        with self._translated():
            await self._bot.delete_message(chat, int(message_id))

    def literal(self, text: str) -> str:
        return formatting.literal(text)

    def length(self, markdown: str) -> int:
        return formatting.length(markdown)

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        """Raise the library's errors as the host's, without the token that their texts can hold."""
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
