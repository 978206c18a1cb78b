"""The services: `athlete serve`, `athlete worker`, and a group of commands for each channel."""

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import TYPE_CHECKING, NoReturn

import click

from athlete.errors import SettingsError
from athlete.fronts.cli import invocation
from athlete.fronts.cli.invocation import global_options
from athlete.settings.language import say
from athlete.settings.schema import Settings

if TYPE_CHECKING:
    from athlete.host.channel import Service


@click.command()
@global_options
def serve() -> None:
    """Run every channel that is set up, in one process."""
    _serve(_all_channels)


@click.command()
@global_options
def worker() -> None:
    """Run the chats' sessions of a cluster, until SIGTERM or Ctrl-C."""
    if not invocation.settings().database_url:
        raise SettingsError(say("needs_postgres"))
    _serve(_all_channels, as_worker=True)


def channel_group(name: str, module: ModuleType) -> click.Group:
    """Return `athlete NAME`, with `serve` and the channel's own commands."""
    group = click.Group(name, help=f"The {name} channel.")

    def add(command: str, about: str | None, action: Callable[[], object]) -> None:
        group.command(command, help=about)(global_options(action))

    add(
        "serve",
        "Answer its messages until SIGTERM or Ctrl-C.",
        lambda: _serve(lambda settings: [module.create(settings)]),
    )
    for function in getattr(module, "COMMANDS", ()):
        add(function.__name__, function.__doc__, _with_settings(function))
    return group


def _with_settings(function: Callable[[Settings], None]) -> Callable[[], None]:
    return lambda: function(invocation.settings())


def _all_channels(settings: Settings) -> Sequence["Service"]:
    from athlete.host import plugins

    if not (channels := plugins.channels(settings)):
        raise SettingsError(say("no_channel"))
    return channels


def _serve(make_channels: Callable[[Settings], Sequence["Service"]], *, as_worker: bool = False) -> NoReturn:
    settings = invocation.settings()
    from athlete import app

    invocation.start_log(service=True)
    invocation.finish(app.serve(settings, invocation.project(), make_channels(settings), as_worker=as_worker))


COMMANDS = (serve, worker)
