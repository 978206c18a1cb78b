"""What every command shares: the global flags, the settings that follow from them, and the log."""

import gc
import logging
import re
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import click
import msgspec

from athlete.settings import secrets, sources
from athlete.settings.language import language, say
from athlete.settings.schema import Settings

F = TypeVar("F", bound=Callable[..., Any])

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def global_options(command: F) -> F:
    """Add --mode, --cwd and --model to a command. They can stand before or after the subcommand."""

    def keep(ctx: click.Context, option: click.Parameter, value: str | None) -> None:
        if value:
            ctx.meta.setdefault("flags", {})[option.name] = value

    for names, kind, about in (
        (["--mode"], click.Choice(["agent", "read-only"]), "Whether it may change anything."),
        (["-C", "--cwd"], click.Path(exists=True, file_okay=False), "The folder to work in."),
        (["-m", "--model"], click.STRING, "The model to use."),
    ):
        command = click.option(*names, type=kind, help=about, callback=keep, expose_value=False)(command)
    return command


def flags() -> dict[str, str]:
    """Return the global flags that were given."""
    return dict(click.get_current_context().meta.get("flags", {}))


def cwd() -> Path:
    """Return the folder given with -C, or else the current one."""
    return Path(flags().get("cwd", "."))


def project() -> Path:
    """Return the folder that the command works in."""
    return sources.project_folder(cwd())


def settings() -> Settings:
    """Load the settings, and hide their keys from all output. At a terminal, offer to trust the project."""
    try:
        loaded = sources.load(project(), flags())
    except sources.Untrusted:
        if not (sys.stdin.isatty() and offer_trust(ask=True)):
            raise
        loaded = sources.load(project(), flags())
    secrets.guard(*loaded.secrets)
    language.set(loaded.language or language.get())
    return loaded


def offer_trust(*, ask: bool) -> bool:
    """Show the project's settings that need trust, and confirm them. Returns whether they were confirmed."""
    from athlete_tools.mcp import config

    doubtful = sources.needing_trust(sources.gather(project(), flags()), project())
    shown = {
        name: config.shown(text) if name == sources.MCP_FILE else re.sub(r"(?<=://).*@|password=[^&]*", "…", text)
        for name, text in doubtful.items()
    }
    listed = "".join(f"\n  {name}={ascii(text)[1:-1]}" for name, text in shown.items())
    click.echo(say("trust_offer" if doubtful else "nothing_to_trust", project=project()) + listed, err=True)
    if agreed := bool(doubtful) and (not ask or click.confirm(say("trust_question"), err=True)):
        sources.trust(project(), doubtful)
    return agreed


def finish(work: Coroutine[Any, Any, int | None]) -> NoReturn:
    """Run a command's work, and exit with the status that it returns."""
    import asyncio

    gc.freeze()  # what is loaded stays, so neither a collection nor the exit need walk it
    gc.set_threshold(2000)  # Python's own since 3.13
    sys.exit(asyncio.run(work))


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)).decode())


class _Redacting(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return secrets.redact(super().format(record))


def start_log(*, service: bool) -> None:
    """Send the log to standard error.

    Libraries stay at warnings: below that, httpx and python-telegram-bot log the bot's token.
    """
    handler = logging.StreamHandler(sys.stderr)
    line = "%(asctime)s %(levelname)s %(message)s" if service else "athlete: %(message)s"
    handler.setFormatter(_Redacting(line, "%Y-%m-%d %H:%M:%S"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    if service:
        for package in ("athlete", "athlete_tools", "athlete_channels"):
            logging.getLogger(package).setLevel(logging.INFO)
