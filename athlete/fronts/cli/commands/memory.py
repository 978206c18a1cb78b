"""`athlete memory`: lists and changes the owner's memories."""

import click

from athlete.fronts.cli import invocation
from athlete.fronts.cli.invocation import global_options, json_option


def _do(*words: str, as_json: bool = False) -> None:
    settings = invocation.settings()
    from athlete.host.commands.memories import decide
    from athlete.identity.users import OWNER
    from athlete.settings.sources import state_folder
    from athlete.store.opening import open_store

    async def work() -> None:
        with open_store(settings) as store:
            if as_json:
                known = await store.memories(OWNER.id)
                invocation.print_json([{"id": m.id, "kind": m.kind, "text": m.text, "at": m.at} for m in known])
            else:
                reply, written = await decide(store, state_folder(settings), OWNER.id, list(words))
                await store.write_passages(written)
                click.echo(reply)

    invocation.finish(work())


@click.group()
def memory() -> None:
    """What Athlete remembers about you."""


@memory.command("list")
@json_option
@global_options
def list_(as_json: bool) -> None:
    """List the memories, with their numbers."""
    _do("list", as_json=as_json)


@memory.command(context_settings={"ignore_unknown_options": True})
@click.argument("text", nargs=-1, required=True)
@global_options
def add(text: tuple[str, ...]) -> None:
    """Add a memory."""
    _do("add", *text)


@memory.command(context_settings={"ignore_unknown_options": True})
@click.argument("number")
@click.argument("text", nargs=-1, required=True)
@global_options
def edit(number: str, text: tuple[str, ...]) -> None:
    """Replace a memory's text."""
    _do("edit", number, *text)


@memory.command()
@click.argument("numbers", nargs=-1, required=True)
@global_options
def forget(numbers: tuple[str, ...]) -> None:
    """Delete memories."""
    _do("forget", *numbers)


COMMANDS = (memory,)
