"""Describes a session in lines of plain text. The chat commands and the command line both show these."""

from athlete.agent import budget
from athlete.agent.gate.receipt import verdict
from athlete.agent.session import Session
from athlete.host.channel import File, decode_outbound
from athlete.journal import events as e
from athlete.settings.language import say
from athlete.store.store import OutboxRow

STEP_MARKS = {"completed": "✓", "running": "▶", "merged": "▶", "failed": "✗", "skipped": "–", "pending": "○"}


def plan_lines(session: Session) -> list[str]:
    """Return a line for each step of the plan or workflow, with a mark for how it stands."""
    plan = session.state.task.plan
    if flow := session.state.task.flow:
        return [
            f"{STEP_MARKS[flow.ended.get(each) or ('running' if each in flow.begun else 'pending')]} {each}"
            for each in flow.steps
        ]
    lines = []
    for step in plan:
        title = step.text.strip().partition("\n")[0][:200]
        line = f"{STEP_MARKS[plan.standing(step)]} {title}"
        if step.worker != e.LEAD:
            line += f" ({plan.tried.get(step.id, [step.worker])[-1]})"
        lines.append(line)
    return lines


async def todos(session: Session) -> list[str]:
    """List the plan's steps, or say that there is no plan."""
    return plan_lines(session) or [say("no_plan")]


async def tasks(session: Session) -> list[str]:
    """List the steps with their needs and files, and what was decided since a blueprint was approved."""
    task = session.state.task
    if task.flow:
        return plan_lines(session)
    lines = []
    for step, shown in zip(task.plan, plan_lines(session), strict=True):
        line = f"[{step.id}] {shown}"
        if step.needs:
            line += f" ← {', '.join(step.needs)}"
        if step.files:
            line += f": {', '.join(step.files)}"
        lines.append(line)
    lines += [
        say("decision", question=" ".join(question.split())[:200], answer=answer) for question, answer in task.decisions
    ]
    return lines or [say("no_plan")]


async def team(session: Session) -> list[str]:
    """List the workers that are at a step, and then the idle teammates."""
    team, runs = session.state.team, session.state.task.plan.runs.values()
    idle = [
        f"{name} ({member.role})" for name, member in team.members.items() if all(run.worker != name for run in runs)
    ]
    return [*(f"▶ {run.worker}: {run.step} (athlete trace {run.session})" for run in runs), *idle] or [say("no_team")]


async def worktrees(session: Session) -> list[str]:
    """List the session's worktrees that still exist."""
    found = (session.workspace.trees / name for name in session.state.team.trees)
    return [str(path) for path in found if path.exists()] or [say("no_worktrees")]


async def mail(session: Session) -> list[str]:
    """List the latest messages within the team."""
    lines = [f"{each.sender} → {each.to}: {each.text[:300]}" for each in session.state.team.mail[-20:]]
    return lines or [say("no_mail")]


async def status(session: Session) -> list[str]:
    """Describe the session: its plan, its checks, its question or outcome, and what was not delivered."""
    row, state = session.row, session.state
    checks = {kind: say(f"verdict_{verdict(state.task.findings, kind)}") for kind in ("verification", "acceptance")}
    lines = [say("session_head", id=row.id, status=say(f"status_{row.status}")), row.title, *plan_lines(session)]
    lines.append(say("session_checks", **checks))
    if state.question:
        lines.append(say("session_waits", question=state.question.text))
    elif state.task.outcome:
        lines += [state.task.outcome.reason, state.task.outcome.receipt]
    troubled = [each for each in await session.services.store.undelivered(row.id) if each.problem]
    lines += [say("session_undelivered", what=subject(each), cause=each.problem) for each in troubled]
    return [line for line in lines if line]


async def jobs(session: Session) -> list[str]:
    """List the latest background jobs, and how each stands."""
    state = session.state
    lines = [
        f"{job.id}. {job.command[:100]} — {state.fates.get(job.id) or say('status_working')}"
        for job in state.jobs.values()
    ]
    return lines[-20:] or [say("no_jobs")]


async def stats(session: Session) -> list[str]:
    """Report the calls, tokens and time that the session has used, and their cost if prices are set."""
    total, settings = session.state.stats, session.services.settings
    usage, today = total.usage, await budget.spent_today(session)
    lines = [
        say("stats_calls", model=total.model_calls, tools=total.tool_calls),
        say(
            "stats_tokens",
            read=f"{usage.input:,}",
            share=f"{usage.cached / (usage.input or 1):.0%}",
            written=f"{usage.output:,}",
        ),
        say("stats_time", model=f"{total.model_seconds:.1f}", tools=f"{total.tool_seconds:.1f}"),
        say("stats_limits", task=f"{session.state.task.usage.uncached:,}", today=f"{today:,}"),
    ]
    if settings.price_input or settings.price_output:
        cached = settings.price_input if settings.price_cached is None else settings.price_cached
        cost = (
            (usage.input - usage.cached) * settings.price_input
            + usage.cached * cached
            + usage.output * settings.price_output
        )
        lines.append(say("stats_cost", cost=f"{cost / 1e6:.4f}"))
    return lines


async def config(session: Session) -> list[str]:
    """Report the model, mode, sandbox, workspace and skills."""
    settings = session.services.settings
    shown = {"model": settings.model, "mode": settings.mode, "sandbox": settings.sandbox}
    return [say("session_config", **shown, workspace=session.workspace.root, skills=", ".join(session.services.skills))]


def subject(row: OutboxRow) -> str:
    """Return a few words that identify a message in the outbox."""
    message = decode_outbound(row.body)
    return message.name if isinstance(message, File) else " ".join((message.markdown or message.receipt)[:60].split())
