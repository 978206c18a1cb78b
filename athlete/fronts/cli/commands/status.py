"""Commands that look at sessions without running them."""

import sys
from datetime import datetime

import click

from athlete.fronts.cli import invocation
from athlete.fronts.cli.invocation import global_options, json_option
from athlete.settings.language import say


@click.command()
@click.option("-n", "most", default=20, show_default=True, type=click.IntRange(1, 1 << 31), help="How many.")
@click.option("--all", "everywhere", is_flag=True, help="Those of other folders and of guests too.")
@click.option("--archived", is_flag=True, help="The archived ones instead.")
@json_option
@global_options
def sessions(most: int, everywhere: bool, archived: bool, as_json: bool) -> None:
    """List this project's sessions, the latest first."""
    import asyncio

    from athlete.store.opening import open_store

    with open_store(invocation.settings()) as store:
        rows = asyncio.run(store.latest_sessions(None if everywhere else str(invocation.project()), most, archived))
    if as_json:
        invocation.print_json(rows)
        return
    for row in rows:
        when, channel = datetime.fromtimestamp(row.updated), row.channel.partition(":")[0]
        title = "".join(filter(str.isprintable, row.title))
        click.echo(f"{row.id}  {when:%Y-%m-%d %H:%M}  {channel:8}  {row.status:8}  {title}")
    if not rows:
        click.echo(say("none_archived" if archived else "no_sessions"), err=True)


@click.command()
@click.argument("session_id", required=False, metavar="[ID]")
@json_option
@global_options
def status(session_id: str | None, as_json: bool) -> None:
    """Show how a session stands, and what it has not delivered."""
    from athlete.fronts.cli import lookup, report
    from athlete.fronts.terminal import show
    from athlete.host.commands import views

    async def work() -> None:
        async with lookup.looking(invocation.settings(), invocation.project()) as host:
            session = await lookup.session(host, session_id)
            if not as_json:
                show("\n".join(await views.status(session)), sys.stdout)
                return
            rows = await session.services.store.undelivered(session.row.id)
            mail = [{"what": views.subject(row), "state": row.state, "problem": row.problem} for row in rows]
            invocation.print_json(report.summary(session.row, session.state) | {"undelivered": mail})

    invocation.finish(work())


@click.command()
@click.argument("session_id", required=False, metavar="[ID]")
@json_option
@global_options
def trace(session_id: str | None, as_json: bool) -> None:
    """Show a session step by step. With --json, print every event of its journal."""
    from athlete.fronts.cli import lookup
    from athlete.fronts.terminal import show
    from athlete.host import rendering
    from athlete.journal import timeline

    async def work() -> None:
        async with lookup.looking(invocation.settings(), invocation.project()) as host:
            session = await lookup.session(host, session_id)
            events = await session.journal()
        if as_json:
            invocation.print_json(events)
            return
        numbers = {at: number for number, at in enumerate(timeline.steps(events), 1)}
        lines = (
            f"{numbers.get(at, ''):>4}  {line}"
            for at in timeline.standing(events)
            if (line := rendering.entry(events[at]).line)
        )
        show("\n".join(lines), sys.stdout)

    invocation.finish(work())


COMMANDS = (sessions, status, trace)
