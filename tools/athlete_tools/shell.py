"""Runs commands."""

from athlete.agent.registry import Context, Effect, tool
from athlete.errors import ToolError
from athlete.workspace import processes


@tool(Effect.WRITE)
async def run_shell(ctx: Context, command: str, cwd: str = "", timeout_ms: int = 120_000) -> str:
    """Run a bash command, without input, and return its output. Processes that it leaves running are ended."""
    folder = ctx.workspace.readable(cwd)
    if not folder.is_dir():
        raise ToolError(f"There is no folder {cwd}.")
    ran = await processes.run(ctx.workspace, command, max(timeout_ms, 1) / 1000, folder)
    return ran.output if ran.status == 0 else f"{ran.output}\n{ran.ending}".lstrip()


TOOLS = (run_shell,)
