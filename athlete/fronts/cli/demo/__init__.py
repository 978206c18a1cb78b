"""`athlete demo`: a scripted model drives the real host, tools and gate. It needs no key and no network."""

import tempfile
from pathlib import Path

import click

from athlete.fronts.cli import invocation
from athlete.fronts.cli.invocation import global_options
from athlete.settings.language import say
from athlete.settings.schema import Settings


@click.command()
@global_options
def demo() -> None:
    """Watch a whole task, with a scripted model. The result is left in ./athlete-demo."""
    folder = (invocation.cwd() / "athlete-demo").resolve()
    click.echo(say("demo_intro", folder=folder), err=True)
    with tempfile.TemporaryDirectory() as scratch:
        invocation.finish(_play(folder, Path(scratch)))


async def _play(folder: Path, scratch: Path) -> int:
    from athlete.fronts.cli.demo import samples, script, site
    from athlete.fronts.cli.oneshot import OneShot
    from athlete.journal.events import Check

    async with site.serving() as url:
        settings = Settings(home=str(scratch), searxng_url=url, allow_hosts=(url.removeprefix("http://"),))
        checks = [Check(file=path) for path in script.DELIVERABLES]
        shot = OneShot(settings, folder, model=script.ScriptedModel())
        return await shot.start(script.REQUEST.format(site=url), samples.write(scratch), checks)


COMMANDS = (demo,)
