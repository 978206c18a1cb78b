"""Tools that act on the task itself: its plan, its skills and its claims."""

import copy

from msgspec import structs

from athlete.agent.blueprints import guard_scope
from athlete.agent.prompt import USER_ANSWERED
from athlete.agent.questions import ask
from athlete.agent.registry import Effect, TaskContext, tool
from athlete.errors import ToolError
from athlete.journal.events import LEAD, Asked, ClaimWithdrawn, Item, Planned, SkillOpened, Step
from athlete.journal.plan import validate

MOST_OPTIONS = 10


@tool(Effect.TASK)
async def todo_write(ctx: TaskContext, items: list[Item]) -> str:
    """Write the whole plan again. The task ends only when every step is completed and its checks hold.
    A check is a command, or names one `file`, `sent` file, `url` or browser `page`.
    Athlete itself runs and merges a step whose `worker` is "teammate": give it `files` and a full text."""
    state = ctx.state
    workers = [LEAD] if ctx.lead else [LEAD, *ctx.workers, *state.team.members]
    if unknown := sorted({item.worker for item in items}.difference(workers)):
        raise ToolError(f"There is no worker {', '.join(unknown)}. The workers are: {', '.join(workers)}.")
    steps = [Step(**structs.asdict(item), named=item.worker in state.team.members) for item in items]
    validate(steps, (step.id for step in state.task.plan if step.added))
    plan = copy.deepcopy(state.task.plan)
    plan.rewrite(steps)
    validate(list(plan))
    guard_scope(state, ctx.call, steps)
    ctx.events.append(Planned(tuple(steps)))
    return f"{len(plan.having('completed', 'merged'))} of {len(plan.steps)} steps are completed."


@tool(Effect.TASK)
async def load_skill(ctx: TaskContext, name: str) -> str:
    """Get a skill's instructions, and its tools from your next reply on."""
    skills = ctx.skills
    if name not in skills:
        raise ToolError(f"There is no skill {name!r}. The skills are: {', '.join(skills)}.")
    ctx.events.append(SkillOpened(name))
    if source := ctx.sources.get(name):
        return await source.open()
    return skills[name].instructions


@tool(Effect.TASK)
async def withdraw_claim(ctx: TaskContext, name: str, reason: str) -> str:
    """Declare that a file which your answer names does not exist, such as an example. The user sees this."""
    ctx.events.append(ClaimWithdrawn(name, reason))
    return f"The receipt will say that {name} was not made."


@tool(Effect.TASK)
async def ask_user(ctx: TaskContext, question: str, options: list[str] | None = None) -> str:
    """Ask the user and wait for the answer. Only for what you cannot find out or sensibly assume."""
    if not question.strip() or len(options or ()) > MOST_OPTIONS or not all(map(str.strip, options or ())):
        raise ToolError(f"Give a question, and at most {MOST_OPTIONS} options, none of them empty.")
    choices = tuple(" ".join(option.split()) for option in options or ())
    return USER_ANSWERED + ask(ctx.state, Asked(ctx.call, question, choices))


TOOLS = (todo_write, load_skill, ask_user, withdraw_claim)
