"""`athlete doctor`: tries each part for real, and gives the cure for each that fails."""

import sys

import click

from athlete.fronts.cli import invocation
from athlete.fronts.cli.invocation import global_options, json_option

MARKS = {"ok": "✓", "absent": "○", "failed": "✗"}


@click.command()
@json_option
@global_options
def doctor(as_json: bool) -> None:
    """Check the model, the channels, the sandbox, git, the browser, OCR and the store."""
    import asyncio

    from athlete.fronts.cli.probes import examine

    results = asyncio.run(examine(invocation.settings()))
    if as_json:
        invocation.print_json(results)
    else:
        click.echo("\n".join(f"{MARKS[each.status]} {each.part}: {each.detail}" for each in results))
    sys.exit(int(any(each.status == "failed" for each in results)))


COMMANDS = (doctor,)
