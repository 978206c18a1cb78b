"""`athlete demo`: a scripted model drives the real host, tools and gate. It needs no key and no network."""

import sys
import tempfile
from pathlib import Path

import click

from athlete.cli import invocation
from athlete.cli.invocation import global_options
from athlete.settings.language import say
from athlete.settings.schema import Settings


@click.command()
@global_options
def demo() -> None:
    """Watch a whole job, with a scripted model. The result is left in ./athlete-demo."""
    from athlete.agent.events import FileCheck
    from athlete.cli.demo import samples, script
    from athlete.cli.oneshot import OneShot

    folder = Path(invocation.flags().get("cwd", "."), "athlete-demo").resolve()
    click.echo(say("demo_intro", folder=folder), err=True)
    with tempfile.TemporaryDirectory() as scratch:
        shot = OneShot(Settings(home=scratch), folder, model=script.ScriptedModel())
        sys.exit(shot.start(script.REQUEST, samples.write(Path(scratch)), [FileCheck(script.REPORT)]))


COMMANDS = (demo,)
