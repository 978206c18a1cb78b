"""Runs commands, at once or as background jobs."""

from pathlib import Path

from athlete.agent.registry import Command, Effect, TaskContext, tool
from athlete.errors import ToolError
from athlete.journal.events import CommandSucceeded, JobStarted

MOST_JOBS = 8


def _command(command: str, cwd: str, no_undo: bool, outside: bool = False, **_: object) -> Command:
    return Command(command, cwd, outside, no_undo)


@tool(Effect.WRITE, command=_command)
async def run_shell(
    ctx: TaskContext,
    command: str,
    cwd: str = "",
    timeout_ms: int = 120_000,
    outside: bool = False,
    no_undo: bool = False,
) -> str:
    """Run a bash command, without input, and return its output. Processes that it leaves running are ended.
    `outside` asks the user to let it run outside the sandbox: only when it cannot work inside.
    `no_undo`: only if a result tells you to."""
    assert ctx.watch
    seconds = max(timeout_ms, 1) / 1000
    folder = _folder(ctx, cwd)
    prewarmer = ctx.jobs.prewarmer
    ran = await ctx.watch.run(command, seconds, folder, prewarmer=prewarmer)
    if ran.status != 0:
        return f"{ran.output}\n{ran.ending}".lstrip()
    ctx.events.append(CommandSucceeded(command))
    return ran.output


@tool(Effect.WRITE, skill="background", command=_command)
async def background_run(
    ctx: TaskContext,
    command: str,
    cwd: str = "",
    timeout_ms: int = 6 * 3_600_000,
    server: bool = False,
    no_undo: bool = False,
) -> str:
    """Start a long command as a job. The task cannot finish before the job does, unless it is a `server`."""
    state = ctx.state
    if len(state.live_jobs) >= MOST_JOBS:
        raise ToolError(f"{MOST_JOBS} jobs are running already. Wait for one, or stop one.")
    assert ctx.watch
    job = JobStarted(str(len(state.jobs) + 1), command, "", server)
    ctx.events.append(await ctx.jobs.start(job, _folder(ctx, cwd), max(timeout_ms, 1) / 1000, ctx.watch.permissions))
    return f"Started job {job.id}." + ("" if server else " To wait for it, just reply: you are woken when it ends.")


@tool(Effect.READ, skill="background")
def background_check(ctx: TaskContext, job_id: str | int = "") -> str:
    """How a job stands, with its output since the last look. Without `job_id`, the latest jobs."""
    state = ctx.state
    jobs = [_job(ctx, job_id)] if job_id else list(state.jobs.values())[-MOST_JOBS:]
    reports = (
        f"Job {job.id} (`{job.command}`) {state.fates.get(job.id, 'is running')}.\n{ctx.jobs.unread(job.id)}"
        for job in jobs
    )
    return "\n".join(reports) or "There are no jobs."


@tool(Effect.OUTSIDE, skill="background")
async def background_stop(ctx: TaskContext, job_id: str | int) -> str:
    """End a job and all its processes."""
    job = _job(ctx, job_id)
    if fate := ctx.state.fates.get(job.id):
        return f"Job {job.id} {fate} already."
    ctx.events.append(await ctx.jobs.stop(job))
    return f"Stopped job {job.id}."


def _folder(ctx: TaskContext, cwd: str) -> Path:
    folder = ctx.workspace.readable(cwd)
    if not folder.is_dir():
        raise ToolError(f"There is no folder {cwd}.")
    return folder


def _job(ctx: TaskContext, job_id: str | int) -> JobStarted:
    if not (job := ctx.state.jobs.get(str(job_id))):
        raise ToolError(f"There is no job {job_id}. background_check without an id lists them.")
    return job


TOOLS = (run_shell, background_run, background_check, background_stop)
