"""WeChat, as a channel plug-in. Every command imports this, so all else is imported only when needed."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from athlete.settings.language import add_messages, say
from athlete.settings.plugins import NotSetUp
from athlete.settings.schema import Settings
from athlete_channels.weixin.settings import WeixinSettings

if TYPE_CHECKING:
    from athlete.host.channel import Service

SETTINGS = WeixinSettings
add_messages(Path(__file__).with_name("messages.toml"))


def create(settings: Settings) -> "Service":
    """Return the channel, or raise NotSetUp."""
    from athlete_channels.weixin.account import Account

    if not (account := Account.load(settings)):
        raise NotSetUp(say("weixin_signed_out"))
    from athlete_channels.weixin.channel import Weixin

    return Weixin(WeixinSettings.of(settings), account)


def login(settings: Settings) -> None:
    """Sign in by scanning a QR code."""
    import asyncio

    import click

    from athlete.settings import sources
    from athlete_channels.weixin.sign_in import sign_in

    account = asyncio.run(sign_in(settings, click.echo, click.prompt))
    account.save(settings)
    allowed = WeixinSettings.of(settings).allowed_user_ids
    if account.owner and account.owner not in allowed:
        users = ",".join([*allowed, account.owner])
        if sys.stdin.isatty() and click.confirm(say("weixin_offer", user=account.owner), default=True):
            sources.save("weixin_allowed_user_ids", users)
        else:
            click.echo(say("weixin_how_to_allow", users=users))
    click.echo(say("weixin_signed_in", bot=account.bot))


def logout(settings: Settings) -> None:
    """Remove WeChat's token from this machine."""
    from athlete_channels.weixin.account import Account

    Account.file(settings).unlink(missing_ok=True)
    print(say("weixin_logged_out"))


COMMANDS = (login, logout)
