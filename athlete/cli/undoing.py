"""Commands that show changes and take them back."""

import contextlib
import sys
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

import click

from athlete.cli import invocation
from athlete.cli.invocation import global_options, json_option
from athlete.errors import BadRequest
from athlete.settings.language import say

if TYPE_CHECKING:
    from athlete.agent.session import Session

id_argument = click.argument("session_id", required=False, metavar="[ID]")
id_option = click.option("--session", "session_id", metavar="ID", help="By default, this project's latest.")
force_option = click.option("--force", is_flag=True, help="Also over files that were edited since.")
LOOKED_BACK = 50  # sessions, in search of the latest one that changed anything


@contextlib.asynccontextmanager
async def _opened(
    session_id: str | None, *, with_changes: bool = False, held: bool = False
) -> AsyncIterator["Session"]:
    from athlete.cli import lookup
    from athlete.host import keeping
    from athlete.plans.scheduler import dismissal
    from athlete_channels.terminal import Terminal

    async with lookup.looking(invocation.settings(), invocation.project(), Terminal()) as host:
        session = await lookup.session(host, session_id)
        if with_changes and not session_id:
            for row in await host.store.latest_sessions(str(host.project), LOOKED_BACK):
                if await _has_changes(candidate := await lookup.session(host, row.id)):
                    session = candidate
                    break
        if not held:
            yield session
            return
        async with keeping.at_rest(session):
            await session.catch_up()
            session.dismiss = dismissal(host.team_of(session.row))
            if session.audience.in_chat:  # the report goes to the chat, and so is not printed by itself
                host.listeners.append(lambda _, event: click.echo(getattr(event, "report", ""), err=True))
            yield session
        await host.flush(session.row)


async def _has_changes(session: "Session") -> bool:
    from athlete.agent import timeline

    events = await session.journal()
    return timeline.fresh_rewind(events) is not None or any(not work.undone for work in timeline.works(events))


@click.command()
@id_argument
@json_option
@global_options
def changes(session_id: str | None, as_json: bool) -> None:
    """List the files that each task of a session changed."""
    from athlete.agent import timeline
    from athlete_channels.terminal import show

    async def work() -> None:
        async with _opened(session_id, with_changes=True) as session:
            works = timeline.works(await session.journal())
        listed = [
            (each, {path: edit.kind for path, edit in timeline.net(each.events).visible.items()}) for each in works
        ]
        if as_json:
            return invocation.print_json(
                [{"task": w.request, "undone": w.undone, "files": files} for w, files in listed]
            )
        for each, files in listed:
            head = " ".join(each.request.split())[:80] + f" ({say('undone')})" * each.undone
            show(head + "".join(f"\n  {kind:8} {path}" for path, kind in files.items()), sys.stdout)
        return None if listed else click.echo(say("no_file_changed"), err=True)

    invocation.finish(work())


@click.command()
@click.argument("path", default=".")
@id_option
@global_options
def diff(path: str, session_id: str | None) -> None:
    """Show what the latest task changed, as a unified diff."""
    from athlete.agent import timeline
    from athlete.workspace import diffs, snapshots
    from athlete_channels.terminal import show

    async def work() -> None:
        async with _opened(session_id, with_changes=True) as session:
            works = [each for each in timeline.works(await session.journal()) if not each.undone]
        root, versions = session.workspace.root, snapshots.of(session.workspace).versions
        for name, edit in timeline.net(works[-1].events).visible.items() if works else ():
            if (root / name).is_relative_to((root / path).resolve()):
                text = diffs.diff_of(edit, versions)
                if sys.stdout.isatty():
                    show(text.removesuffix("\n"), sys.stdout)
                else:
                    sys.stdout.write(text)  # whole, so that it can be applied

    invocation.finish(work())


@click.command()
@id_argument
@force_option
@global_options
def undo(session_id: str | None, force: bool) -> None:
    """Take back the latest task's changes, or the rewind just made."""
    from athlete.agent.undo import undo

    async def work() -> None:
        async with _opened(session_id, with_changes=True, held=True) as session:
            await undo(session, force)

    invocation.finish(work())


@click.command()
@click.argument("name")
@id_option
@global_options
def checkpoint(name: str, session_id: str | None) -> None:
    """Give the session's present state a name to rewind to."""
    from athlete.agent.events import Checkpoint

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
@force_option
@global_options
def rewind(target: str, session_id: str | None, force: bool) -> None:
    """Take files and conversation back to a step or a checkpoint."""
    from athlete.agent.undo import rewind

    async def work() -> None:
        async with _opened(session_id, held=True) as session:
            await rewind(session, target, force)

    invocation.finish(work())


COMMANDS = (changes, diff, undo, checkpoint, rewind)
