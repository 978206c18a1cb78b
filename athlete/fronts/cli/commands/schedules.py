"""Lists and cancels schedules."""

from datetime import datetime
from zoneinfo import ZoneInfo

import click
import msgspec

from athlete.errors import SettingsError
from athlete.fronts.cli import invocation
from athlete.fronts.cli.invocation import global_options, json_option
from athlete.settings.language import say


@click.group(invoke_without_command=True)
@click.option("--all", "everywhere", is_flag=True, help="Those of other folders and of guests too.")
@json_option
@global_options
def schedules(everywhere: bool, as_json: bool) -> None:
    """List this project's schedules, the next one first."""
    if click.get_current_context().invoked_subcommand:
        return
    import asyncio

    from athlete.host.schedules.tools import describe
    from athlete.store.opening import open_store
    from athlete.store.schedules import live

    with open_store(invocation.settings()) as store:
        found = asyncio.run(live(store, None))
    found = [each for each in found if everywhere or each.workspace == str(invocation.project())]
    if as_json:
        times = [datetime.fromtimestamp(int(each.due or 0), ZoneInfo(each.zone)) for each in found]
        invocation.print_json(
            [msgspec.structs.asdict(each) | {"due": due} for each, due in zip(found, times, strict=True)]
        )
        return
    for each in found:
        click.echo("".join(filter(str.isprintable, describe(each))))
    if not found:
        click.echo(say("no_schedules"), err=True)


@schedules.command()
@click.argument("schedule_id", metavar="ID")
@global_options
def cancel(schedule_id: str) -> None:
    """Cancel a schedule. A run that has begun goes on."""
    import asyncio

    from athlete.store import schedules as stored
    from athlete.store.opening import open_store

    with open_store(invocation.settings()) as store:
        if not asyncio.run(stored.cancel(store, None, schedule_id)):
            raise SettingsError(say("no_such_schedule", id=schedule_id))
    click.echo(say("schedule_cancelled", id=schedule_id))


COMMANDS = (schedules,)
