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
    photo = max(message.photo, key=lambda size: size.width * size.height, default=None)
    for file, kind, suffix in (
        (message.document, "file", ""),
        (photo, "photo", ".jpg"),
        (message.voice, "voice", ".ogg"),
        (message.audio, "audio", ".mp3"),
        (message.video or message.video_note, "video", ".mp4"),
    ):
        if file:
            name = getattr(file, "file_name", None) or f"{kind}-{message.id}{suffix}"
            return (Attachment(name, file.file_id, file.file_size or 0),)
    return ()
