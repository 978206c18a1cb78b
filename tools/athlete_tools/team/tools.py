"""Tools for teammates and worktrees. They only add events: the scheduler does the rest."""

import asyncio
import re
import secrets

from athlete.agent.registry import Effect, TaskContext, tool
from athlete.errors import ToolError
from athlete.journal import events as e
from athlete.workspace import snapshots, worktrees
from athlete.workspace.snapshots import Edit
from athlete.workspace.snapshots.versions import same

SKILL = "team"
NAME = re.compile(r"\w[\w-]{0,39}")


@tool(Effect.TASK, skill=SKILL, lead_only=True, delegates=True)
async def task(ctx: TaskContext, description: str, prompt: str) -> str:
    """Have a helper with a fresh context do one job, and get its report. Several in one reply run side by side."""
    step = e.Step(
        f"task-{secrets.token_hex(2)}", f"{description}\n\n{prompt}", worker=e.ANYONE, added=True, call=ctx.call
    )
    ctx.events.append(e.StepAdded(step))
    return ""


@tool(Effect.OUTSIDE, skill=SKILL, lead_only=True)
async def spawn_teammate(
    ctx: TaskContext, name: str, role: str, prompt: str, model: str = "", plan_first: bool = False
) -> str:
    """Start a named teammate on `prompt`, and go on. With `plan_first`, it cannot write until you approve its plan."""
    state = ctx.state
    if not NAME.fullmatch(name) or name in (e.LEAD, *ctx.workers, *state.team.members):
        raise ToolError(f"{name!r} is taken, or is not a plain word. Pick another name, or use send_message.")
    step = e.Step(f"{name}-{secrets.token_hex(2)}", prompt, worker=name, named=True, added=True)
    ctx.events.extend([e.TeammateAdded(name, role, secrets.token_hex(6), model, plan_first), e.StepAdded(step)])
    return f"{name} is starting. To wait for your teammates, just reply: you are woken with their reports."


@tool(Effect.TASK, skill=SKILL)
async def send_message(ctx: TaskContext, to: str, content: str, approve_plan: bool = False) -> str:
    """Write to a teammate by name, or to `lead`. It steers one that is at work, and starts one that is not."""
    lead = ctx.lead
    known = [*lead.team.members, e.LEAD] if lead else list(ctx.state.team.members)
    if to not in known:
        raise ToolError(f"There is no teammate {to!r}. You can write to: {', '.join(known) or 'nobody yet'}.")
    ctx.events.append(e.MessageWritten(to, content, approves=approve_plan and not lead))
    return f"Sent to {to}."


@tool(Effect.READ, skill=SKILL)
async def read_inbox(ctx: TaskContext) -> str:
    """The latest messages to you. New ones reach you by themselves, so do not poll."""
    runs = ctx.lead.task.plan.runs.values() if ctx.lead else ()
    me = next((run.worker for run in runs if run.session == ctx.workspace.session), e.LEAD)
    mine = [f"{each.sender}: {each.text}" for each in (ctx.lead or ctx.state).team.mail if each.to == me]
    return "\n".join(mine[-20:]) or "There are no messages."


@tool(Effect.TASK, skill=SKILL, lead_only=True)
async def shut_down_teammate(ctx: TaskContext, name: str) -> str:
    """Stop a teammate for good. What it has not finished is kept in its worktree."""
    if name not in ctx.state.team.members:
        raise ToolError(f"There is no teammate {name!r}.")
    ctx.events.append(e.TeammateRemoved(name))
    return f"{name} is shutting down."


@tool(Effect.OUTSIDE, skill=SKILL, lead_only=True)
async def worktree_create(ctx: TaskContext, name: str) -> str:
    """Make a copy of the workspace to try something in. Use its path in file tools, and as a command's `cwd`."""
    if not NAME.fullmatch(name) or name in ctx.state.team.trees:
        raise ToolError(f"{name!r} is taken, or is not a plain word.")
    ctx.events.append(e.TreeMade(name, await asyncio.to_thread(worktrees.create, ctx.workspace, name)))
    return f"Made {ctx.workspace.trees / name}. Merge, keep or remove it before you finish."


@tool(Effect.READ, skill=SKILL, lead_only=True)
def worktree_list(ctx: TaskContext) -> str:
    """The worktrees, with the files that each has changed."""
    names = [name for name in ctx.state.team.trees if (ctx.workspace.trees / name).exists()]
    changed = {name: ", ".join(edit.path for edit in _edits(ctx, name)[:50]) for name in names}
    lines = (f"{name} at {ctx.workspace.trees / name}: {changed[name] or 'no changes'}" for name in names)
    return "\n".join(lines) or "There are no worktrees."


@tool(Effect.WRITE, skill=SKILL, lead_only=True)
def worktree_merge(ctx: TaskContext, name: str) -> str:
    """Bring all of a worktree's changes into the workspace. Lines that conflict get conflict markers."""
    if conflicts := worktrees.merge(ctx.workspace, name, _edits(ctx, name, idle=True), markers=True):
        ctx.events.append(e.TreeClosed(name, kept=True, conflicts=tuple(conflicts)))
        return f"Merged, but for {', '.join(conflicts)}. Settle those by hand; {ctx.workspace.trees / name} is kept."
    ctx.events.append(e.TreeClosed(name))
    return f"Merged {name}, and removed it."


@tool(Effect.TASK, skill=SKILL, lead_only=True)
def worktree_keep(ctx: TaskContext, name: str) -> str:
    """Leave a worktree unmerged for the user. The receipt names it."""
    _edits(ctx, name, idle=True)
    ctx.events.append(e.TreeClosed(name, kept=True))
    return f"Kept {ctx.workspace.trees / name}."


@tool(Effect.OUTSIDE, skill=SKILL, lead_only=True)
def worktree_remove(ctx: TaskContext, name: str) -> str:
    """Remove a worktree that holds nothing which the workspace lacks."""
    ours = snapshots.of(ctx.workspace)
    edits = _edits(ctx, name, idle=True)
    if unmerged := [edit.path for edit in edits if not same(ours.version(edit.path), edit.after, any_inode=True)]:
        raise ToolError(f"{name} holds work that would be lost ({', '.join(unmerged[:10])}). Merge it, or keep it.")
    ctx.events.append(e.TreeClosed(name))
    return f"Removed {name}."


def _edits(ctx: TaskContext, name: str, *, idle: bool = False) -> list[Edit]:
    state = ctx.state
    if name not in state.team.trees:
        raise ToolError(f"There is no worktree {name!r}. worktree_list shows them.")
    if idle and any(run.tree == name for run in state.task.plan.runs.values()):
        raise ToolError(f"A teammate is at work in {name}. It is merged by itself when that is done.")
    return worktrees.edits(ctx.workspace, name, state.team.trees[name].base)


TOOLS = (
    task,
    spawn_teammate,
    send_message,
    read_inbox,
    shut_down_teammate,
    worktree_create,
    worktree_list,
    worktree_merge,
    worktree_keep,
    worktree_remove,
)
