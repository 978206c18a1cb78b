"""Commands that put sessions away: export, archive and delete. And `prune`, which frees the state folder."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from athlete.errors import SettingsError
from athlete.fronts.cli import invocation
from athlete.fronts.cli.commands.undo import id_argument
from athlete.fronts.cli.invocation import global_options, json_option
from athlete.settings.language import amount, say

if TYPE_CHECKING:
    from athlete.agent.session import Session
    from athlete.host.host import Host


async def _lead(host: "Host", session_id: str | None) -> "Session":
    from athlete.fronts.cli import lookup

    row = await lookup.find(host.store, host.project, session_id)
    if row.parent:
        raise SettingsError(say("goes_with_lead", session=row.id, lead=row.parent))
    return await lookup.session(host, row.id)


@click.command()
@id_argument
@click.option("--all", "everything", is_flag=True, help="Every session of this project, and one ledger of them all.")
@click.option("--out", required=True, type=Path, metavar="DIR", help="Where to write. Nothing is overwritten.")
@global_options
def export(session_id: str | None, everything: bool, out: Path) -> None:
    """Write a session's deliverables, and a ledger of its tasks."""
    from athlete.fronts.cli import lookup
    from athlete.fronts.terminal import show
    from athlete.host.sessions import export

    async def work() -> None:
        if session_id and everything:
            raise SettingsError(say("id_or_all"))
        async with lookup.looking(invocation.settings(), invocation.project()) as host:
            ids = [session_id]
            if everything:
                rows = await host.store.latest_sessions(str(host.project), None)
                rows += await host.store.latest_sessions(str(host.project), None, archived=True)
                if not (ids := [row.id for row in sorted(rows, key=lambda row: (row.created, row.id))]):
                    raise SettingsError(say("no_sessions"))
            folder = invocation.cwd() / os.path.expanduser(out)
            sessions = [await _lead(host, each) for each in ids]
            written, lost = await export.export(sessions, folder, host.project if everything else None)
        show("\n".join(map(str, written)), sys.stdout)
        if lost:
            show(say("not_exported", files=", ".join(lost)), sys.stderr)

    invocation.finish(work())


@click.command()
@id_argument
@click.option("--reopen", is_flag=True, help="Bring it back; by default, the latest of the archived ones.")
@global_options
def archive(session_id: str | None, reopen: bool) -> None:
    """Put a session out of sight."""
    from athlete.fronts.cli import lookup
    from athlete.host import locks

    async def work(session_id: str | None) -> None:
        async with lookup.looking(invocation.settings(), invocation.project()) as host:
            if reopen and session_id is None:
                if not (latest := await host.store.latest_sessions(str(host.project), 1, archived=True)):
                    raise SettingsError(say("none_archived"))
                session_id = latest[0].id
            session = await _lead(host, session_id)
            async with locks.at_rest(session):
                await host.store.set_archived(session.row.id, not reopen)
        click.echo(say("reopened" if reopen else "archived", session=session.row.id))

    invocation.finish(work(session_id))


@click.command()
@click.argument("session_id", metavar="ID")
@click.option("-y", "--yes", is_flag=True, help="Do not ask. A script must give this.")
@global_options
def delete(session_id: str, yes: bool) -> None:
    """Remove a session for good. The workspace's files stay."""
    from athlete.fronts.cli import lookup
    from athlete.host.sessions import delete

    async def work() -> None:
        async with lookup.looking(invocation.settings(), invocation.project()) as host:
            session = await _lead(host, session_id)
            if not yes:
                if not sys.stdin.isatty():
                    raise SettingsError(say("delete_needs_yes", session=session_id))
                title = "".join(filter(str.isprintable, session.row.title))
                click.confirm(say("delete_question", session=session_id, title=title), abort=True, err=True)
            for tree in await delete.delete(session, host.pruner):
                click.echo(say("tree_spared", path=tree), err=True)
        click.echo(say("deleted", session=session_id))

    invocation.finish(work())


@click.command()
@click.option("--all", "undo_too", is_flag=True, help="Also the copies that undo and redo need.")
@json_option
@global_options
def prune(undo_too: bool, as_json: bool) -> None:
    """Free the state folder now, and say what it holds."""
    import asyncio

    from athlete.fronts.cli import lookup
    from athlete.host.sessions import pruning

    async def work() -> None:
        async with lookup.looking(invocation.settings(), invocation.project()) as host:
            if undo_too and sys.stdin.isatty():
                click.confirm(say("prune_question"), abort=True, err=True)
            before = await asyncio.to_thread(pruning.sizes, host.state)
            await host.pruner.prune_now(undo_too=undo_too)
            held = await asyncio.to_thread(pruning.sizes, host.state)
        freed = max(0, sum(before.values()) - sum(held.values()))
        if as_json:
            invocation.print_json({"folder": str(host.state), "freed": freed, "holds": held})
            return
        lines = [f"{amount(size):>10}  {say(f'holds_{part}')}" for part, size in held.items()]
        click.echo("\n".join([say("pruned", size=amount(freed), folder=host.state), *lines]))

    invocation.finish(work())


COMMANDS = (export, archive, delete, prune)
