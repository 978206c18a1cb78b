"""Backs the store up, or moves it to Postgres."""

from pathlib import Path

import click

from athlete.errors import SettingsError
from athlete.fronts.cli import invocation
from athlete.fronts.cli.invocation import global_options
from athlete.settings.language import say
from athlete.settings.schema import Settings


@click.group()
def store() -> None:
    """Back up the store, or copy it into Postgres."""


@store.command()
@click.argument("target", type=click.Path(dir_okay=False, path_type=Path))
@global_options
def backup(target: Path) -> None:
    """Write a consistent copy of the SQLite store to a new file, even while it is in use."""
    from athlete.store import copying

    if (settings := invocation.settings()).database_url:
        raise SettingsError(say("backup_postgres"))
    if not target.absolute().parent.is_dir():
        raise SettingsError(say("no_such_project", path=target.parent))
    copying.back_up(_own_file(settings), target.absolute())
    click.echo(say("backed_up", path=target))


@store.command()
@click.argument("source", required=False, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@global_options
def copy(source: Path | None) -> None:
    """Copy the SQLite store, or the backup SOURCE, into the empty Postgres of ATHLETE_DATABASE_URL."""
    from athlete.store import copying
    from athlete.store.opening import open_store

    if not (settings := invocation.settings()).database_url:
        raise SettingsError(say("needs_postgres"))
    file = source or _own_file(settings)

    async def work() -> None:
        with open_store(settings) as target:
            counts = await copying.copy(file, target)
        click.echo(say("store_copied", sessions=counts["sessions"], events=counts["journal"], name=target.backend))

    invocation.finish(work())


def _own_file(settings: Settings) -> Path:
    from athlete.store.opening import sqlite_file

    if not (file := sqlite_file(settings)).exists():
        raise SettingsError(say("no_store", file=file))
    return file


COMMANDS = (store,)
