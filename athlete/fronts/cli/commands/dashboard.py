"""`athlete dashboard`: serves the browser's view of all sessions."""

import click

from athlete.fronts.cli import invocation
from athlete.fronts.cli.invocation import global_options


@click.command()
@click.option("--port", default=0, type=click.IntRange(0, 65535), help="By default, any that is free.")
@global_options
def dashboard(port: int) -> None:
    """Follow and steer all sessions in a browser, until SIGTERM or Ctrl-C."""
    settings = invocation.settings()
    from athlete.fronts.web.server import serve

    invocation.start_log(service=False)
    invocation.finish(serve(settings, invocation.project(), port))


COMMANDS = (dashboard,)
