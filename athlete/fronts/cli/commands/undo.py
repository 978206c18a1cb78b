"""Commands that show changes and take them back."""

import contextlib
import sys
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import click

from athlete.errors import BadRequest
from athlete.fronts.cli import invocation
from athlete.fronts.cli.invocation import global_options, json_option
from athlete.settings.language import say

if TYPE_CHECKING:
    from athlete.agent.session import Session
    from athlete.host.subscriptions import Update
    from athlete.workspace.snapshots.restoring import Choice

id_argument = click.argument("session_id", required=False, metavar="[ID]")
id_option = click.option("--session", "session_id", metavar="ID", help="By default, this project's latest.")


def choice_options(command: invocation.F) -> invocation.F:
    """Add --force and --keep to a command."""
    force = click.option("--force", is_flag=True, help="Also over files that may hold someone else's work.")
    return force(click.option("--keep", is_flag=True, help="Leave such files as they are, and do the rest.")(command))


def _choice(force: bool, keep: bool) -> "Choice":
    if force and keep:
        raise BadRequest(say("force_or_keep"))
    if force:
        return "force"
    return "keep" if keep else "ask"


@contextlib.asynccontextmanager
async def _opened(
    session_id: str | None, *, with_changes: bool = False, redo: bool = False, held: bool = False
) -> AsyncIterator["Session"]:
    """Open the session of this id, or else the project's latest: if asked, the latest with something to take back."""
    from athlete.fronts.cli import lookup
    from athlete.host import locks
    from athlete.host.client import Client
    from athlete.host.sessions import latest_change
    from athlete.store.change_index import Scope

    async with lookup.looking(invocation.settings(), invocation.project()) as host:
        session = await lookup.session(host, session_id)
        if with_changes and not session_id and not (held and not redo and locks.is_abandoned(session)):
            session = (
                await latest_change.latest(host.store, host.session, Scope(str(host.project)), redo=redo) or session
            )
        if not held:
            yield session
            return
        async with Client(host, "terminal").subscribe(_print_report), locks.at_rest(session):
            await session.catch_up()
            yield session
            await host.drain_outbox(session.row)


def _print_report(update: "Update") -> None:
    """Print what an undo says. A chat's session sends that to its chat, so there it is taken from the event."""
    from athlete.fronts.terminal import Terminal, show
    from athlete.host.subscriptions import Delivered, Recorded

    if isinstance(update, Delivered):
        Terminal().show_message(update.message)
    elif isinstance(update, Recorded) and update.session.recipient.in_chat:
        show(getattr(update.event, "report", ""), sys.stderr)


@click.command()
@id_argument
@json_option
@global_options
def changes(session_id: str | None, as_json: bool) -> None:
    """List the files that each task of a session changed."""
    from athlete.fronts.terminal import show
    from athlete.journal import timeline
    from athlete.workspace.snapshots import summary

    async def work() -> None:
        async with _opened(session_id, with_changes=True) as session:
            works = timeline.works(await session.journal())
        listed = []
        for each in works:
            net = timeline.net(each.events)
            own = [edit for edit in net.edits.values() if not edit.in_doubt]
            files = {edit.path: edit.kind for edit in own if edit.listed}
            doubted = summary.names([edit for edit in net.edits.values() if edit.in_doubt])
            listed.append((each, files, summary.besides(own), doubted))
        if as_json:
            invocation.print_json(
                [
                    {"task": each.request, "undone": each.undone, "files": files, "also": also, "inDoubt": doubted}
                    for each, files, also, doubted in listed
                ]
            )
            return
        for each, files, also, doubted in listed:
            head = f"{each.title} ({say('undone')})" if each.undone else each.title
            kinds = files | dict.fromkeys(also, "also") | dict.fromkeys(doubted, "in_doubt")
            show(head + "".join(f"\n  {say(f'kind_{kind}'):8} {path}" for path, kind in kinds.items()), sys.stdout)
        if not listed:
            click.echo(say("no_file_changed"), err=True)

    invocation.finish(work())


@click.command()
@click.argument("path", default=".")
@id_option
@global_options
def diff(path: str, session_id: str | None) -> None:
    """Show what the latest task changed, as a unified diff."""
    from athlete.fronts.terminal import show
    from athlete.journal import timeline
    from athlete.workspace import diffs, snapshots

    async def work() -> None:
        async with _opened(session_id, with_changes=True) as session:
            work = timeline.to_undo(await session.journal())
        root, copies = session.workspace.root, snapshots.of(session.workspace).copies
        for name, edit in timeline.net(work.events).visible.items() if work else ():
            if (root / name).is_relative_to((root / path).resolve()):
                text = diffs.diff_of(edit, copies)
                if sys.stdout.isatty():
                    show(text.removesuffix("\n"), sys.stdout)
                else:
                    sys.stdout.write(text)  # whole, so that it can be applied

    invocation.finish(work())


@click.command()
@id_argument
@choice_options
@global_options
def undo(session_id: str | None, force: bool, keep: bool) -> None:
    """Take back the latest task's changes, or the rewind just made."""
    from athlete.agent.undo import end_task, undo

    async def work() -> None:
        async with _opened(session_id, with_changes=True, held=True) as session:
            if not session.state.needs_user:  # nobody runs it, so its process was killed
                await end_task(session)
            await undo(session, _choice(force, keep))

    invocation.finish(work())


@click.command()
@id_argument
@choice_options
@global_options
def redo(session_id: str | None, force: bool, keep: bool) -> None:
    """Take back the last undo."""
    from athlete.agent.undo import redo

    async def work() -> None:
        async with _opened(session_id, with_changes=True, redo=True, held=True) as session:
            await redo(session, _choice(force, keep))

    invocation.finish(work())


@click.command()
@click.argument("name")
@id_option
@global_options
def checkpoint(name: str, session_id: str | None) -> None:
    """Give the session's present state a name to rewind to."""
    from athlete.journal.events import Checkpoint

    async def work() -> None:
        if name.isdecimal():
            raise BadRequest(say("bad_checkpoint"))
        async with _opened(session_id, held=True) as session:
            await session.record(Checkpoint(name))
        click.echo(say("checkpoint_made", name=name))

    invocation.finish(work())


@click.command()
@click.argument("target", metavar="STEP|NAME")
@id_option
@choice_options
@global_options
def rewind(target: str, session_id: str | None, force: bool, keep: bool) -> None:
    """Take files and conversation back to a step or a checkpoint."""
    from athlete.agent.undo import rewind

    async def work() -> None:
        async with _opened(session_id, held=True) as session:
            await rewind(session, target, _choice(force, keep))

    invocation.finish(work())


COMMANDS = (changes, diff, undo, redo, checkpoint, rewind)
