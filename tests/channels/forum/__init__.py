"""A small channel with groups and threads. All that it takes is in this folder, beside its entry point."""

from pathlib import Path
from typing import ClassVar, Literal

from athlete.settings.language import add_messages, say
from athlete.settings.plugins import NotSetUp
from athlete.settings.schema import ChannelSettings, Key, Url

add_messages(Path(__file__).with_name("messages.toml"))


class ForumSettings(ChannelSettings, frozen=True):
    token: Key = ""
    url: Url = ""
    way_in: Literal["poll", "socket", "webhook"] = "poll"
    allowed_user_ids: tuple[str, ...] = ()
    allowed_rooms: tuple[str, ...] = ()

    keys: ClassVar = {"token": ("url", "allowed_user_ids", "allowed_rooms")}


SETTINGS = ForumSettings


def create(settings):
    if not (own := ForumSettings.of(settings)).token:
        raise NotSetUp(say("forum_no_token"))
    from .channel import Forum

    return Forum(own)
