"""`athlete flow`: lists, checks, runs and drafts workflows."""

import contextlib
import os
import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from athlete.errors import BadRequest
from athlete.fronts.cli import invocation
from athlete.fronts.cli.invocation import global_options, json_option
from athlete.settings.language import say
from athlete.text import visible

if TYPE_CHECKING:
    from athlete.journal.workflow import Flow

SKELETON = """\
description: Say what this workflow does.
inputs:
  topic: {type: string}
steps:
  - id: draft
    prompt: "Write three lines on {{ inputs.topic }}."
outputs:
  text: {value: "{{ steps.draft.output }}"}
"""


def _named(name: str) -> "Flow":
    from athlete.agent import skills
    from athlete.plans.workflows import files

    return files.named(name, invocation.cwd(), skills.installed(invocation.project()).values())


@click.group()
def flow() -> None:
    """Workflows: plans in YAML files."""


@flow.command("list")
@json_option
@global_options
def list_(as_json: bool) -> None:
    """List the workflows of all skills."""
    from athlete.agent import skills
    from athlete.plans.workflows import files

    listed = files.catalogue(skills.installed(invocation.project()).values())
    if as_json:
        invocation.print_json(listed)
    else:
        click.echo(visible("\n".join(f"{name}: {about}" for name, about in listed.items())))


@flow.command()
@click.argument("name", metavar="NAME|FILE")
@global_options
def validate(name: str) -> None:
    """Check a workflow without running it."""
    from athlete.agent import skills
    from athlete.plans.workflows import files

    if faults := list(files.missing(found := _named(name), skills.installed(invocation.project()).values())):
        raise BadRequest("\n".join(faults))
    click.echo(say("flow_valid", count=len(found.steps)))


@flow.command()
@click.argument("name", metavar="NAME|FILE")
@click.argument("inputs", nargs=-1, metavar="[NAME=VALUE]...")
@json_option
@global_options
def run(name: str, inputs: tuple[str, ...], as_json: bool) -> None:
    """Run a workflow, as a session."""
    settings = invocation.settings()
    from athlete.fronts.cli.oneshot import OneShot
    from athlete.plans.workflows import files

    started = files.started(_named(name), files.assignments(inputs))
    invocation.finish(OneShot(settings, invocation.project(), as_json).start_flow(started))


@flow.command()
@click.argument("name")
@click.option("--spec", help="What it should do, as text or as a file. The model then drafts the steps.")
@global_options
def new(name: str, spec: str | None) -> None:
    """Make a skill with one workflow, under .agents/skills."""
    folder = invocation.project() / ".agents/skills" / name
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]*", name) or folder.exists():
        raise BadRequest(say("flow_bad_name", folder=folder))

    async def work() -> None:
        from athlete.agent import skills
        from athlete.models.providers import connect
        from athlete.plans.workflows.drafting import draft

        text = SKELETON
        gaps: list[str] = []
        if spec:
            wanted = Path(spec).read_text("utf-8-sig", "replace") if os.path.isfile(spec) else spec
            async with contextlib.aclosing(connect(invocation.settings())) as model:
                text, gaps = await draft(model, wanted, skills.built_in() / "workflows/format.md")
        folder.mkdir(parents=True)
        (folder / f"{name}.flow.yaml").write_text(text, "utf-8")
        about = f"---\nname: '{name}'\ndescription: The workflow {name}.\n---\nStart it with run_flow.\n"
        (folder / "SKILL.md").write_text(about, "utf-8")
        click.echo("\n".join([str(folder / f"{name}.flow.yaml"), *(say("flow_gap", gap=visible(gap)) for gap in gaps)]))

    invocation.finish(work())


COMMANDS = (flow,)
