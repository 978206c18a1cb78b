"""The `athlete` command: finds the subcommand, and turns errors into one line and an exit status."""

import difflib
import sys
from typing import Any

import click

from athlete import __version__
from athlete.errors import AthleteError, SettingsError
from athlete.fronts.cli import demo, skills
from athlete.fronts.cli.commands import (
    dashboard,
    doctor,
    flows,
    memory,
    schedules,
    serve,
    sessions,
    settings,
    status,
    store,
    tasks,
    undo,
)
from athlete.fronts.cli.invocation import global_options
from athlete.settings.language import say
from athlete.settings.plugins import channel_modules
from athlete.settings.secrets import redact


class Root(click.Group):
    """The commands of `athlete`. Those of channels are looked for only when no other fits."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*self.commands, *channel_modules()})

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        if name not in self.commands and (module := channel_modules().get(name)):
            return serve.channel_group(name, module)
        return self.commands.get(name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Take whatever is no command as a task, unless it is nearly a command."""
        if self.get_command(ctx, args[0]):
            return super().resolve_command(ctx, args)
        near = [] if " " in args[0] else difflib.get_close_matches(args[0].lower(), self.list_commands(ctx), 1, 0.75)
        if near:
            raise SettingsError(say("did_you_mean", typed=args[0], command=near[0]))
        return "run", tasks.run, args

    def invoke(self, ctx: click.Context) -> Any:
        """Run the command, and turn an error into one line and an exit status."""
        try:
            return super().invoke(ctx)
        except AthleteError as error:
            click.echo(f"athlete: {redact(str(error))}", err=True)
            sys.exit(error.exit_status)
        except KeyboardInterrupt:
            sys.exit(130)
        except OSError as error:
            if isinstance(error, BrokenPipeError):
                raise
            click.echo(f"athlete: {error}", err=True)
            sys.exit(1)


@click.group(
    cls=Root,
    invoke_without_command=True,
    context_settings={"ignore_unknown_options": True, "help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, "-v", "--version", message="athlete %(version)s")
@click.option("--resume", is_flag=False, flag_value=tasks.ASK, metavar="[ID]", help="Reopen a session interactively.")
@global_options
def athlete(resume: str | None) -> None:
    """Hand Athlete a task, and get checked work back. `athlete "TASK"` is short for `athlete run "TASK"`.

    Without a command, it opens an interactive session.
    """
    if not click.get_current_context().invoked_subcommand:
        tasks.interact(resume)
    elif resume is not None:
        raise SettingsError(say("resume_alone"))


@athlete.command()
def version() -> None:
    """Print the version."""
    click.echo(f"athlete {__version__}")


@athlete.command("help", hidden=True)
@click.pass_context
def show_help(ctx: click.Context) -> None:
    click.echo(ctx.find_root().get_help())


for module in (
    tasks,
    flows,
    skills,
    status,
    undo,
    sessions,
    memory,
    schedules,
    settings,
    doctor,
    demo,
    serve,
    store,
    dashboard,
):
    for command in module.COMMANDS:
        athlete.add_command(command)
