"""`athlete skills`: lists, shows, installs, removes and packs skills."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import click

from athlete.errors import BadRequest, Declined
from athlete.fronts.cli import invocation
from athlete.fronts.cli.invocation import global_options, json_option
from athlete.settings.language import say
from athlete.text import visible

if TYPE_CHECKING:
    from athlete.agent.skills import Skill

force_option = click.option("--force", is_flag=True, help="Replace what is there, and go on if requirements are unmet.")


def _available() -> tuple[set[str], dict[str, "Skill"]]:
    """Return the names of all tools, and all skills. No MCP server is started, so one pattern stands for its tools."""
    from athlete import app
    from athlete.agent.skills import installed
    from athlete.host import plugins
    from athlete_tools.mcp import config, servers

    tools, found = plugins.extended(app.TOOLS, installed(invocation.project()))
    patterns = {f"{servers.prefix_of(name)}*" for name in config.entries(invocation.project(), ())[0]}
    return {each.name for each in tools} | patterns, found


def _named(name: str, found: Mapping[str, "Skill"]) -> "Skill":
    if name not in found:
        raise BadRequest(say("skill_unknown", name=name, names=", ".join(found)))
    return found[name]


def _facts(skill: "Skill", tools: set[str]) -> dict[str, object]:
    from athlete.agent.skills import user_folder
    from athlete.fronts.cli.skills import installing

    origin = installing.origins().get(skill.name) if Path(skill.folder).parent == user_folder() else None
    return {
        "name": skill.name,
        "description": skill.description,
        "folder": skill.folder,
        "source": re.sub(r"(?<=://)[^/]*@", "", origin.source) if origin else "",
        "loadMode": skill.load_mode,
        "requiredTools": skill.required_tools,
        "compatibility": skill.compatibility,
        "missing": installing.missing(skill, tools),
    }


def _report(changed: Mapping[str, bool]) -> None:
    for name, new in changed.items():
        click.echo(say("skill_installed" if new else "skill_current", name=visible(name)))


@click.group()
def skills() -> None:
    """Skills: folders of instructions, scripts and references."""
    invocation.start_log(service=False)


@skills.command("list")
@json_option
@global_options
def list_(as_json: bool) -> None:
    """List the skills of the project, your own and the built-in ones."""
    from athlete.fronts.cli.skills import installing

    tools, found = _available()
    if as_json:
        invocation.print_json([_facts(skill, tools) for skill in found.values()])
        return
    for skill in found.values():
        lacking = ", ".join(installing.missing(skill, tools))
        remark = f" [{say('skill_lacks', needs=lacking)}]" if lacking else ""
        click.echo(visible(f"{skill.name}: {skill.description}{remark}"))


@skills.command()
@click.argument("name")
@json_option
@global_options
def show(name: str, as_json: bool) -> None:
    """Show a skill, with what it needs and its instructions."""
    tools, found = _available()
    facts = _facts(skill := _named(name, found), tools)
    if as_json:
        invocation.print_json(facts | {"instructions": skill.body})
        return
    lines = [f"{key}: {', '.join(it) if isinstance(it, list | tuple) else it}" for key, it in facts.items() if it]
    click.echo(visible("\n".join([*lines, "", skill.body])))


@skills.command()
@click.argument("source")
@click.argument("names", nargs=-1)
@force_option
@global_options
def install(source: str, names: tuple[str, ...], force: bool) -> None:
    """Install the skills of a folder, an archive or a git URL, or only those named."""
    from athlete.fronts.cli.skills import bundles, installing

    _report(installing.install(bundles.located(source, invocation.cwd()), names, _available()[0], force))


@skills.command()
@click.argument("names", nargs=-1)
@force_option
@global_options
def update(names: tuple[str, ...], force: bool) -> None:
    """Install these skills, or all, again from where they came."""
    from athlete.fronts.cli.skills import installing

    origins = installing.origins()
    tools, _ = _available()
    failed = False
    if not (names or origins):
        click.echo(say("skill_none_installed"))
    for name in names or origins:
        try:
            if name not in origins:
                raise Declined(say("skill_no_origin"))
            _report(installing.install(origins[name].source, [name], tools, force))
        except Declined as error:
            click.echo(f"athlete: {name}: {error}", err=True)
            failed = True
    sys.exit(int(failed))


@skills.command()
@click.argument("name")
@global_options
def remove(name: str) -> None:
    """Delete one of your own skills."""
    from athlete.fronts.cli.skills import installing

    installing.remove(name)
    click.echo(say("skill_removed", name=name))


@skills.command()
@click.argument("name", metavar="NAME|FOLDER")
@click.option("-o", "--out", type=click.Path(dir_okay=False), help="The file to write. The default is NAME.zip.")
@global_options
def pack(name: str, out: str | None) -> None:
    """Make a zip file of a skill, which others can install."""
    from athlete.agent.skills import installed
    from athlete.fronts.cli.skills import bundles, installing

    found = installed(invocation.project())
    if name not in found and (folder := invocation.cwd() / name).is_dir():
        found = installing.skills_in(folder.resolve())
        name = next(iter(found)) if len(found) == 1 else name
    skill = _named(name, found)
    archive = (invocation.cwd() / (out or f"{installing.slug(name)}.zip")).resolve()
    bundles.pack(Path(skill.folder).resolve(), installing.slug(name), archive)
    click.echo(archive)


COMMANDS = (skills,)
