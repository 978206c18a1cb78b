"""Turns Telegram's updates into the host's inbound messages."""

from telegram import Message, Update
from telegram.constants import ChatType

from athlete.host.channel import Attachment, Inbound

KINDS = (Update.MESSAGE,)


def inbound(update: Update) -> Inbound | None:
    message = update.message
    if not message or not message.from_user or message.chat.type != ChatType.PRIVATE:
        return None
    text, attachments = message.text or message.caption or "", _attachments(message)
    if not text and not attachments:
        return None
    return Inbound(
        key=str(update.update_id),
        user=str(message.from_user.id),
        text=text,
        attachments=attachments,
        more=bool(message.media_group_id) or not text,
        language="zh" if (message.from_user.language_code or "").startswith("zh") else "",
    )


def _attachments(message: Message) -> tuple[Attachment, ...]:
    if document := message.document:
        return (Attachment(document.file_name or f"file-{message.id}", document.file_id, document.file_size or 0),)
    if message.photo:
        photo = max(message.photo, key=lambda size: size.width * size.height)
        return (Attachment(f"photo-{message.id}.jpg", photo.file_id, photo.file_size or 0),)
    return ()
