"""The services, and signing in to WeChat."""

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, NoReturn

import click

from athlete.errors import SettingsError
from athlete.fronts.cli import invocation
from athlete.fronts.cli.invocation import global_options
from athlete.settings import sources
from athlete.settings.language import say
from athlete.settings.schema import Settings

if TYPE_CHECKING:
    from athlete.host.channel import Service


def _channel(kind: str, settings: Settings) -> "Service":
    if kind == "telegram":
        from athlete_channels.telegram.channel import Telegram

        return Telegram(settings)
    from athlete_channels.weixin.channel import Weixin

    return Weixin(settings)


def _serve(*kinds: str, others: Sequence["Service"] = (), as_worker: bool = False) -> NoReturn:
    settings = invocation.settings()
    from athlete import app

    invocation.start_log(service=True)
    channels = [*(_channel(kind, settings) for kind in kinds), *others]
    invocation.finish(app.serve(settings, invocation.project(), channels, as_worker=as_worker))


def _serve_all(*, as_worker: bool) -> NoReturn:
    from athlete.host import plugins
    from athlete_channels.weixin.account import Account

    settings = invocation.settings()
    invocation.start_log(service=True)
    kinds = ["telegram"] * bool(settings.telegram_token) + ["weixin"] * bool(Account.load(settings))
    if not (others := plugins.channels(settings)) and not kinds:
        raise SettingsError(say("no_channel"))
    _serve(*kinds, others=others, as_worker=as_worker)


@click.command()
@global_options
def serve() -> None:
    """Run every channel that is set up, in one process."""
    _serve_all(as_worker=False)


@click.command()
@global_options
def worker() -> None:
    """Run the chats' sessions of a cluster, until SIGTERM or Ctrl-C."""
    if not invocation.settings().database_url:
        raise SettingsError(say("needs_postgres"))
    _serve_all(as_worker=True)


@click.group()
def telegram() -> None:
    """The Telegram bot."""


@telegram.command("serve")
@global_options
def serve_telegram() -> None:
    """Answer Telegram messages until SIGTERM or Ctrl-C."""
    _serve("telegram")


@click.group()
def weixin() -> None:
    """The WeChat bot."""


@weixin.command("serve")
@global_options
def serve_weixin() -> None:
    """Answer WeChat messages until SIGTERM or Ctrl-C."""
    _serve("weixin")


@weixin.command()
@global_options
def login() -> None:
    """Sign in by scanning a QR code."""
    import asyncio

    from athlete_channels.weixin.login import sign_in

    settings = invocation.settings()
    account = asyncio.run(sign_in(settings, click.echo, click.prompt))
    account.save(settings)
    if account.owner and account.owner not in settings.weixin_allowed_user_ids:
        users = ",".join([*settings.weixin_allowed_user_ids, account.owner])
        if sys.stdin.isatty() and click.confirm(say("weixin_offer", user=account.owner), default=True):
            sources.save("weixin_allowed_user_ids", users)
        else:
            click.echo(say("weixin_how_to_allow", users=users))
    click.echo(say("weixin_signed_in", bot=account.bot))


@weixin.command()
@global_options
def logout() -> None:
    """Remove WeChat's token from this machine."""
    from athlete_channels.weixin.account import Account

    Account.file(invocation.settings()).unlink(missing_ok=True)
    click.echo(say("weixin_logged_out"))


COMMANDS = (serve, worker, telegram, weixin)
