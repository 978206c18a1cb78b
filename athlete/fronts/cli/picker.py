"""Finds the session that `athlete --resume` reopens."""

import asyncio
import sys
from datetime import datetime

import click

from athlete.errors import SettingsError
from athlete.fronts.terminal import Terminal
from athlete.host.client import Client
from athlete.settings.language import say
from athlete.store.store import SessionRow

MOST = 20


async def pick(client: Client, session: str | None) -> SessionRow:
    """Return the session of this id. Without one the user chooses; if there is no terminal, it is the latest."""
    project = str(client.host.project)
    if session is not None:
        row = await client.find(session)
        if row.kind != "local" or row.workspace != project:  # it has its own service, or its own settings
            raise SettingsError(say("session_elsewhere", session=row.id))
        return row
    rows = [row for row in await client.host.store.latest_sessions(project, None) if row.kind == "local"][:MOST]
    if not rows:
        raise SettingsError(say("no_sessions"))
    if len(rows) == 1 or not sys.stdin.isatty():
        return rows[0]
    return await _ask(rows)


async def _ask(rows: list[SessionRow]) -> SessionRow:
    for number, row in enumerate(rows, 1):
        title = "".join(filter(str.isprintable, row.title))
        click.echo(f"{number:2}  {datetime.fromtimestamp(row.updated):%Y-%m-%d %H:%M}  {title}", err=True)
    choices = {str(number): row for number, row in enumerate(rows, 1)} | {"": rows[0]}
    while True:
        click.echo(say("pick_session", most=len(rows)), err=True)
        if chosen := choices.get(await Terminal().read_line(asyncio.Event())):
            return chosen
