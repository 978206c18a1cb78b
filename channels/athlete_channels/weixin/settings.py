"""WeChat's settings. The field `route_tag` is the variable ATHLETE_WEIXIN_ROUTE_TAG."""

from typing import Annotated, ClassVar

from msgspec import Meta

from athlete.settings.schema import ChannelSettings, Key, Url


class WeixinSettings(ChannelSettings, frozen=True):
    """WeChat's settings.

    The sign-in is always the user's own, so a project decides neither who uses it nor where it goes.
    """

    allowed_user_ids: tuple[str, ...] = ()
    """Who may talk to the bot. The first is the owner, and the others are guests."""
    base_url: Url = "https://ilinkai.weixin.qq.com"
    """Where a sign-in begins. WeChat then names the server for all else."""
    cdn_base_url: Url = "https://novac2c.cdn.weixin.qq.com/c2c"
    route_tag: Key = ""
    channel_version: Annotated[str, Meta(pattern=r"^\d+\.\d+\.\d+$", description="like 2.4.9")] = "2.4.9"
    """The version of Tencent's own plugin to pass for. WeChat refuses those that it finds too old."""

    project_may_set: ClassVar = ("route_tag", "channel_version")
