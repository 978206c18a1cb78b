"""Tools that act on the task itself: its plan, its skills and its claims."""

from athlete.agent.events import Asked, Planned, SkillOpened, Step, Withdrawn
from athlete.agent.questions import ask
from athlete.agent.registry import Context, Effect, tool
from athlete.errors import ToolError

MOST_OPTIONS = 10


@tool(Effect.READ)
async def todo_write(ctx: Context, items: list[Step]) -> str:
    """Write the whole plan again. The task cannot finish until every step is completed and its checks hold.
    A check is a command, or names one `file`, `sent` file, `url` or browser `page`."""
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


@tool(Effect.READ)
async def ask_user(ctx: Context, question: str, options: list[str] | None = None) -> str:
    """Ask the user and wait for the answer. Only for what you cannot find out or sensibly assume."""
    if not question.strip() or len(options or ()) > MOST_OPTIONS or not all(map(str.strip, options or ())):
        raise ToolError(f"Give a question, and at most {MOST_OPTIONS} options, none of them empty.")
    choices = tuple(" ".join(option.split()) for option in options or ())
    return f"The user answered: {ask(ctx.session.state, Asked(ctx.call, question, choices))}"


TOOLS = (todo_write, load_skill, ask_user, withdraw_claim)
