"""The services: `athlete telegram serve`."""

import click

from athlete.cli import invocation
from athlete.cli.invocation import global_options


@click.group()
def telegram() -> None:
    """The Telegram bot."""


@telegram.command("serve")
@global_options
def serve_telegram() -> None:
    """Answer Telegram messages until SIGTERM or Ctrl-C."""
    settings = invocation.settings()
    from athlete import app
    from athlete_channels.telegram.channel import Telegram

    invocation.start_log(service=True)
    invocation.finish(app.serve(settings, invocation.project(), [Telegram(settings)]))


COMMANDS = (telegram,)
