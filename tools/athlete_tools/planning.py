"""Tools that act on the task itself: its plan, its skills and its claims."""

from athlete.agent.events import Planned, SkillOpened, Step, Withdrawn
from athlete.agent.registry import Context, Effect, tool
from athlete.errors import ToolError


@tool(Effect.READ)
async def todo_write(ctx: Context, items: list[Step]) -> str:
    """Write the whole plan again. The task cannot finish while a step is not completed."""
    if len({item.id for item in items}) < len(items):
        raise ToolError("Two steps have the same id.")
    ctx.events.append(Planned(tuple(items)))
    return f"{sum(item.status == 'completed' for item in items)} of {len(items)} steps are completed."


@tool(Effect.READ)
async def load_skill(ctx: Context, name: str) -> str:
    """Get a skill's instructions, and its tools from your next reply on."""
    skills = ctx.session.agent.skills
    if name not in skills:
        raise ToolError(f"There is no skill {name!r}. The skills are: {', '.join(skills)}.")
    ctx.events.append(SkillOpened(name))
    return skills[name].instructions


@tool(Effect.READ)
async def withdraw_claim(ctx: Context, name: str, reason: str) -> str:
    """Declare that a file which your answer names does not exist, such as an example. The user sees this."""
    ctx.events.append(Withdrawn(name, reason))
    return f"The receipt will say that {name} was not made."


TOOLS = (todo_write, load_skill, withdraw_claim)
