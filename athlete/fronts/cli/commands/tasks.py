"""The commands that run a session."""

import sys
from pathlib import Path

import click

from athlete.errors import SettingsError
from athlete.fronts.cli import invocation
from athlete.fronts.cli.invocation import global_options, json_option
from athlete.settings.language import say

file_option = click.option("-f", "--file", "files", multiple=True, type=Path, metavar="FILE", help="Attach a file.")


@click.command(context_settings={"ignore_unknown_options": False})
@click.argument("task", nargs=-1, required=True)
@file_option
@click.option("--expect", multiple=True, metavar="FILE", help="Not done until this file exists and opens.")
@click.option("--check", multiple=True, metavar="COMMAND", help="Not done until this command passes.")
@click.option("--plan", "plans", is_flag=True, help="Propose a plan, and write nothing until it is approved.")
@click.option("--rigor", type=click.Choice(["simple", "standard", "complex"]), help="Add a review, and your word.")
@click.option("--commit", "commits", is_flag=True, help="Make each merged step a commit in this repository.")
@json_option
@global_options
def run(
    task: tuple[str, ...],
    files: tuple[Path, ...],
    expect: tuple[str, ...],
    check: tuple[str, ...],
    as_json: bool,
    **options: object,
) -> None:
    """Do one task. With - as TASK, read it from standard input."""
    settings = invocation.settings()
    if not (text := (sys.stdin.read() if task == ("-",) else " ".join(task)).strip()):
        raise SettingsError(say("no_task"))
    from athlete.fronts.cli.oneshot import OneShot
    from athlete.journal.events import Check

    if not all(each.strip() for each in (*expect, *check)):
        raise SettingsError(say("empty_check"))
    checks = [*(Check(file=path) for path in expect), *(Check(command=line) for line in check)]
    invocation.finish(OneShot(settings, invocation.project(), as_json).start(text, _attached(files), checks, **options))


@click.command()
@click.argument("words", nargs=-1, metavar="[ID] [MESSAGE]")
@file_option
@json_option
@global_options
def resume(words: tuple[str, ...], files: tuple[Path, ...], as_json: bool) -> None:
    """Go on with a session, by default this project's latest."""
    settings = invocation.settings()
    from athlete.fronts.cli.lookup import split_id
    from athlete.fronts.cli.oneshot import OneShot

    session, text = split_id(words)
    invocation.finish(OneShot(settings, invocation.project(), as_json).resume(session, text, _attached(files)))


@click.command()
@click.argument("words", nargs=-1, required=True, metavar="[ID] TEXT")
@json_option
@global_options
def answer(words: tuple[str, ...], as_json: bool) -> None:
    """Answer the question that a session waits for, and go on with it."""
    settings = invocation.settings()
    from athlete.fronts.cli.lookup import split_id
    from athlete.fronts.cli.oneshot import OneShot

    session, text = split_id(words) if words[1:] else (None, words[0])
    if not text.strip():
        raise SettingsError(say("no_task"))
    invocation.finish(OneShot(settings, invocation.project(), as_json).answer(session, text))


ASK = "?"
"""The value of `--resume` without an id."""


def interact(resume: str | None) -> None:
    """Open the interactive session of a bare `athlete`, or reopen one."""
    settings = invocation.settings()
    from athlete.fronts.cli.interactive import converse

    invocation.finish(converse(settings, invocation.project(), resume is not None, None if resume == ASK else resume))


def _deciding(name: str, about: str) -> click.Command:
    @click.command(name, help=about)
    @click.argument("session", required=False, metavar="[ID]")
    @json_option
    @global_options
    def decide(session: str | None, as_json: bool) -> None:
        settings = invocation.settings()
        from athlete.fronts.cli.oneshot import OneShot

        invocation.finish(OneShot(settings, invocation.project(), as_json).answer(session, f"/{name}"))

    return decide


approve = _deciding("approve", "Say yes to what a session waits for, and go on with it.")
reject = _deciding("reject", "Say no to what a session waits for, and go on with it.")


def _attached(files: tuple[Path, ...]) -> list[Path]:
    """Find the files to attach. As with git and make, paths count from the folder given with -C."""
    found = [invocation.cwd() / file.expanduser() for file in files]
    if missing := next((file for file in found if not file.is_file()), None):
        raise SettingsError(say("no_such_attachment", path=missing))
    return found


COMMANDS = (run, resume, answer, approve, reject)
