"""The WeChat channel: polls the iLink API for messages, and sends within WeChat's allowance."""

import contextlib
import hashlib
import logging
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from athlete.errors import SettingsError
from athlete.host.channel import (
    Attachment,
    ChannelError,
    File,
    Held,
    Inbound,
    Limits,
    NextSend,
    Outage,
    Outbound,
    Service,
    SignedOut,
)
from athlete.models.base import Json
from athlete.settings.language import say
from athlete.settings.secrets import redact
from athlete.store.store import EXPIRING
from athlete_channels.weixin import budget, items, media
from athlete_channels.weixin.account import Account
from athlete_channels.weixin.api import Api, Silence, Unreachable
from athlete_channels.weixin.items import Content
from athlete_channels.weixin.settings import WeixinSettings

log = logging.getLogger(__name__)

FROM_BOT, FINISHED = 2, 2
TYPING, NOT_TYPING = 1, 2
CODE_OR_BRACKET = re.compile(r"(?s:(```+|~~~+).*?\1)|(`+).+?\2|<")


class Weixin(Service):
    """A bot on WeChat's iLink API, in private chats."""

    # The server's limit on text is not published. Users report cuts above 2000 characters.
    limits = Limits(text=2000, file_in=media.LARGEST, file_out=media.LARGEST, window=24 * 3600)

    def __init__(self, settings: WeixinSettings, account: Account) -> None:
        if not settings.allowed_user_ids:
            raise SettingsError(say("weixin_nobody_allowed", user=account.owner or "ID"))
        # A new sign-in may bring a new bot id. Sessions and mail outlast that; cursor and context tokens do not.
        self.name, self._bot = f"weixin:{account.owner or account.bot}", account.bot
        self.allowed = settings.allowed_user_ids
        self.url = account.url
        self._api, self._cdn = Api(settings, account.url, account.token), settings.cdn_base_url.rstrip("/")
        self._poll_seconds = 35.0
        self._tickets: dict[str, str] = {}
        self._typing: set[str] = set()
        self._listening = False

    async def connect(self) -> str:
        try:
            await self._api.post("msg/notifystart", {}, 10)
        except (SignedOut, Unreachable):
            raise
        except ChannelError as error:
            log.info("%s: %s", self.name, error)  # the bot works without it
        return self._bot

    async def aclose(self) -> None:
        if self._listening:
            with contextlib.suppress(ChannelError):
                await self._api.post("msg/notifystop", {}, 3)
        await self._api.aclose()

    async def poll(self) -> None:
        self._listening = True
        cursor = await self.door.recall(self, f"cursor:{self._bot}")
        try:
            batch = await self._api.post("getupdates", {"get_updates_buf": cursor}, self._poll_seconds + 5)
        except Silence:
            return
        self._poll_seconds = (batch.get("longpolling_timeout_ms") or 35_000) / 1000
        for message in batch.get("msgs") or ():
            if message.get("message_type") != FROM_BOT and not message.get("group_id"):
                await self._submit(message)
        # The next poll acknowledges them, so the cursor moves only once all are kept.
        if (moved := batch.get("get_updates_buf")) and moved != cursor:
            await self.door.remember(self, {f"cursor:{self._bot}": moved})

    async def _submit(self, message: Json) -> None:
        user, listed = message.get("from_user_id") or "", message.get("item_list") or []
        key = str(message.get("message_id") or hashlib.sha256(msgspec.json.encode(message)).hexdigest())
        parts = [items.content(item, key[-6:]) for item in listed]
        own = Content("\n".join(p.text for p in parts if p.text), tuple(a for p in parts for a in p.attachments))
        quotes = [await self._quoted(user, item["ref_msg"], key[-6:]) for item in listed if item.get("ref_msg")]
        marks = _said(user, key, own) | {budget.spent_mark(user): "0"}
        if token := message.get("context_token"):
            marks[self._context(user)] = token
        quoted = (msgspec.structs.replace(each, spoken=False) for quote in quotes for each in quote.attachments)
        attachments = (*own.attachments, *quoted)
        context = "\n".join(f"In reply to: {quote.text}" for quote in quotes if quote.text)
        await self.door.submit(self, Inbound(key, user, own.text, attachments, context=context), marks)

    async def _quoted(self, user: str, reference: Json, label: str) -> Content:
        """Return what a message quotes. Newer apps send only an id, which is looked up in the marks."""
        quote = items.content(reference.get("message_item") or {}, f"quoted-{label}")
        if quote == Content() and (kept := await self.door.recall(self, f"{EXPIRING}{user}:{reference.get('svr_id')}")):
            quote = msgspec.json.decode(kept, type=Content)
        text = quote.text or ("" if quote.attachments else reference.get("title") or "(a message that is not kept)")
        return Content(items.selection(text, reference.get("partial_text") or {}), quote.attachments)

    async def next_send(self, chat: str, waiting: Sequence[Outbound], answer_to_come: bool) -> NextSend | None:
        spent = int(await self.door.recall(self, budget.spent_mark(chat)) or 0)
        return budget.plan(waiting, budget.SENDS - spent, answer_to_come)

    async def send(self, chat: str, message: Outbound, key: str) -> None:
        if not await self.door.recall(self, self._context(chat)):
            raise Held(say("held"))
        if isinstance(message, File):
            item, text = await media.upload(self._api, self._cdn, chat, message), f"the file {message.name}"
        else:
            item, text = {"type": 1, "text_item": {"text": _without_tags(message.markdown)}}, message.markdown
        token = await self.door.recall(self, self._context(chat))
        client_id = hashlib.sha256(f"{key} {text}".encode()).hexdigest()[:32]
        envelope = {"from_user_id": "", "to_user_id": chat, "client_id": client_id, "context_token": token}
        body = envelope | {"message_type": FROM_BOT, "message_state": FINISHED, "item_list": [item]}
        try:
            sent = await self._api.post("sendmessage", {"msg": body})
        except Held as refusal:
            if token != await self.door.recall(self, self._context(chat)):  # the user wrote again meanwhile
                raise Outage(str(refusal), 0) from None
            await self.door.count(self, budget.spent_mark(chat), budget.SENDS)
            raise
        await self.door.count(self, budget.spent_mark(chat), 1)
        if sent.get("message_id"):
            await self.door.remember(self, _said(chat, sent["message_id"], Content(text)))

    async def fetch(self, attachment: Attachment, to: Path) -> None:
        await media.download(self._api, self._cdn, msgspec.json.decode(attachment.handle, type=media.Stored), to)

    async def typing(self, chat: str) -> None:
        self._typing.add(chat)
        await self._type(chat, TYPING)

    async def rest(self, chat: str) -> None:
        if chat in self._typing:
            self._typing.remove(chat)
            await self._type(chat, NOT_TYPING)

    def _context(self, user: str) -> str:
        """Return the mark that holds a user's newest context token."""
        return f"context:{self._bot}:{user}"

    async def _type(self, chat: str, status: int) -> None:
        """Turn the typing sign on or off. A ticket that fails is dropped, so the next call asks for a new one."""
        if not (ticket := self._tickets.pop(chat, None)):
            about = {"ilink_user_id": chat, "context_token": await self.door.recall(self, self._context(chat))}
            ticket = (await self._api.post("getconfig", about, 10)).get("typing_ticket")
        if ticket:
            await self._api.post("sendtyping", {"ilink_user_id": chat, "typing_ticket": ticket, "status": status}, 10)
            self._tickets[chat] = ticket


def _said(user: str, message_id: object, content: Content) -> dict[str, str]:
    return {f"{EXPIRING}{user}:{message_id}": redact(msgspec.json.encode(content).decode())}


def _without_tags(markdown: str) -> str:
    """Replace `<` with its wide form.

    Outside code, the app is reported to take `<` for the start of a tag, and to hide all that follows.
    """
    return CODE_OR_BRACKET.sub(lambda found: "＜" if found[0] == "<" else found[0], markdown)
