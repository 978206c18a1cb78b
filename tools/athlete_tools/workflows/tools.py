"""Lets the lead start a workflow."""

import secrets
from typing import Any

from athlete.agent.registry import Effect, TaskContext, tool
from athlete.errors import BadRequest, ToolError
from athlete.journal.events import ANYONE, Step, StepAdded
from athlete.plans.workflows import engine, files


@tool(Effect.TASK, skill="workflows", lead_only=True, delegates=True)
def run_flow(ctx: TaskContext, name: str, inputs: dict[str, Any] | None = None) -> str:
    """Run a workflow to its end, and get its outputs."""
    skills = ctx.skills.values()
    try:
        action = engine.of_flow(ctx.depth, files.find(name, skills), inputs or {})
    except BadRequest as error:
        known = [f"{workflow}: {description}" for workflow, description in files.catalogue(skills).items()]
        raise ToolError("\n".join([str(error), *known])) from None
    ctx.events.append(
        StepAdded(Step(f"{name}-{secrets.token_hex(2)}", name, worker=ANYONE, added=True, call=ctx.call, action=action))
    )
    return ""


TOOLS = (run_flow,)
