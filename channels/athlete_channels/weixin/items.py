"""Turns the items of a WeChat message into text and attachments."""

import hashlib
import re

import msgspec
from msgspec import Struct

from athlete.host.channel import Attachment
from athlete.models.base import Json
from athlete_channels.weixin.media import Stored

MEDIA = {2: ("image", ".jpg"), 3: ("voice", ".silk"), 4: ("file", ""), 5: ("video", ".mp4")}
VOICE_SUFFIXES = {1: ".pcm", 5: ".amr", 7: ".mp3", 8: ".ogg"}


class Content(Struct, frozen=True):
    """The words and files of a message, or of one of its items."""

    text: str = ""
    attachments: tuple[Attachment, ...] = ()


def content(item: Json, label: str) -> Content:
    """Return an item's words or its file. `label` tells apart the files that come without a name."""
    kind, suffix = MEDIA.get(item.get("type", 0), ("text", ""))
    fields = item.get(f"{kind}_item") or {}
    if fields.get("text") or kind == "text":  # a voice message's text is WeChat's own transcript
        return Content(fields.get("text") or "")
    media = fields.get("media") or {}
    where = media.get("full_url") or "", media.get("encrypt_query_param") or ""
    stored = Stored(*where, fields.get("aeskey") or "", media.get("aes_key") or "", may_be_plain=kind == "image")
    name = fields.get("file_name") or f"{kind}-{label}{VOICE_SUFFIXES.get(fields.get('encode_type', 0), suffix)}"
    size = str(fields.get("len") or fields.get("video_size") or "")
    handle, spoken = msgspec.json.encode(stored).decode(), kind == "voice"
    return Content("", (Attachment(name, handle, int(size) if size.isdecimal() else 0, spoken),))


def selection(text: str, partial: Json) -> str:
    """Return the part of a quoted text that the user picked, or all of it if the marks do not fit."""
    starts = [found.start() for found in re.finditer(re.escape(partial.get("start") or ""), text)]
    ends = [found.end() for found in re.finditer(re.escape(partial.get("end") or ""), text)]
    first, last = partial.get("startindex") or 0, partial.get("endindex") or 0
    picked = text[starts[first] : ends[last]] if first < len(starts) and last < len(ends) else ""
    fits = hashlib.md5(picked.encode(), usedforsecurity=False).hexdigest() == partial.get("quotemd5")
    return picked if fits else text
