"""Brings a finished worker's changes into the lead's workspace. Only the lead's runner does, so one at a time."""

import asyncio
import shlex

from msgspec import structs

from athlete.agent import approvals
from athlete.agent.gate import checks
from athlete.agent.session import Session
from athlete.errors import ToolError
from athlete.journal.events import Merging, Step, StepEnded, TreeClosed
from athlete.journal.plan import owns
from athlete.workspace import watching, worktrees
from athlete.workspace.paths import Workspace
from athlete.workspace.snapshots import Edit
from athlete.workspace.tree import ignoring


async def merge(lead: Session, step: Step, tree: str, ended: StepEnded, *, commit: bool) -> None:
    """Merge a step's worktree, and record the step's end. `ended` says how the step ends if its changes go in."""
    workspace, team = lead.workspace, lead.state.team
    edits = await asyncio.to_thread(worktrees.edits, workspace, tree, team.trees[tree].base)
    ignored = await asyncio.to_thread(ignoring, workspace.root)
    edits = [edit for edit in edits if owns(step, edit.path) or not ignored(edit.path)]  # by-products are left
    if strays := [edit.path for edit in edits if not owns(step, edit.path)]:
        await lead.record(_unmerged(lead, step, tree, ended, "it changed files that it does not own", strays))
        return
    if edits:
        if tree not in team.merging:  # a merge can be run again, but the state before it cannot be seen again
            await lead.record(Merging(tree, await watching.snapshot(workspace, [edit.path for edit in edits])))
        joining = asyncio.create_task(asyncio.to_thread(_join, workspace, tree, edits))
        try:
            conflicts = await asyncio.shield(joining)
        finally:
            await asyncio.wait([joining])  # so that a stop finds the merge whole or not begun
        if conflicts:
            await lead.record(_unmerged(lead, step, tree, ended, "these were changed here meanwhile", conflicts))
            return
        news, committed = await _commit(lead, step, edits) if commit else ("", ())
        merged = await watching.since(workspace, team.merging[tree])
        ended = structs.replace(ended, news=ended.news + news, edits=(*merged, *committed))
    await lead.record(ended, TreeClosed(tree))


def _join(workspace: Workspace, tree: str, edits: list[Edit]) -> list[str]:
    with watching.announced(workspace, [edit.path for edit in edits]):
        return worktrees.merge(workspace, tree, edits)


def _unmerged(lead: Session, step: Step, tree: str, ended: StepEnded, why: str, paths: list[str]) -> StepEnded:
    """Return the end of a step whose work stays in its worktree. Merging it becomes a step of the lead's."""
    if step.action:  # there is no lead to settle it
        problem = f"{why}: {', '.join(paths[:20])}. Its work is in {lead.workspace.trees / tree}"
        return structs.replace(ended, standing="failed", problem=problem)
    text = f"Merge the worktree {tree} of step {step.id}"
    sequel = Step(f"merge-{tree}", text, files=step.files, checks=step.checks, added=True)
    news = (
        f"{ended.news}\nNothing was merged, because {why}: {', '.join(paths[:20])}. Its work is in "
        f"{lead.workspace.trees / tree}. Load the skill `team`, settle it with the worktree tools (ask the user if the "
        f"choice is theirs), and then write step {sequel.id} as completed."
    )
    return structs.replace(ended, standing="completed", news=news, sequel=sequel, urgent=True)


async def _commit(lead: Session, step: Step, edits: list[Edit]) -> tuple[str, tuple[Edit, ...]]:
    """Commit just these files, in the sandbox, since hooks run with it. Returns news for the lead, and git's edits."""
    paths = shlex.join(edit.path for edit in edits)
    message = shlex.quote(step.text.partition("\n")[0][:72])
    git = "git --literal-pathspecs"
    commit = f"{git} diff --cached --quiet -- {paths} || {git} commit -qm {message} -- {paths}"
    command = f"{git} add -A -- {paths} && {{ {commit}; }}"
    try:
        permissions = await approvals.clear_command(lead, f"commit {step.id}", command, outside=False)
        async with await approvals.watch_command(lead, checks.PURPOSE, command, permissions) as watch:
            ran = await watch.run(command, 120)
    except (ToolError, OSError) as error:
        return f"\nIt was merged, but not committed: {error}", ()
    news = "" if ran.status == 0 else f"\nIt was merged, but not committed. Tell the user: {ran.output[-500:]}"
    return news, tuple(edit for edit in watch.change.edits if edit.of_git)
