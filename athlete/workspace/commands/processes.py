"""Runs a command to its end, and leaves no process behind."""

import asyncio
import contextlib
import os
import shlex
import signal
import tempfile
from collections.abc import Callable, Coroutine
from pathlib import Path

from msgspec import Struct

from athlete.errors import ToolError
from athlete.workspace.commands.prewarm import Prewarmer
from athlete.workspace.commands.shells import Launch, Shell
from athlete.workspace.paths import Workspace

LONGEST_ARGUMENT = 100_000  # bytes; Linux takes 128 kB
OUT_OF_TIME = "it ran out of time"


class Ran(Struct, frozen=True):
    """How a command ended, and what it wrote."""

    output: str
    status: int | None
    """None if it was killed."""
    cause: str = ""
    """Why it was killed."""

    @property
    def exit_status(self) -> int:
        return -signal.SIGKILL if self.status is None else self.status

    @property
    def ending(self) -> str:
        """The line that tells the model how it ended."""
        return f"[killed: {self.cause}]" if self.status is None else f"[exit status {self.status}]"


async def run(
    workspace: Workspace,
    command: str,
    seconds: float,
    cwd: Path | None = None,
    started: Callable[[int], None] | None = None,
    write: Callable[[bytes], None] | None = None,
    *,
    outside: bool = False,
    prewarmer: Prewarmer | None = None,
    guard: Callable[[int], Coroutine[None, None, str]] | None = None,
) -> Ran:
    """Run a command for up to `seconds`, and return how it ended.

    `started` gets the process id. With `write`, the output goes there, and only its first piece is returned. With
    `outside` there is no sandbox, though the environment still holds no key. `guard` runs beside the command, with its
    process id. If it returns, the command is killed for the cause that it gives.
    """
    if "\0" in command:
        raise ToolError("A command cannot hold a NUL character.")
    cwd = cwd or workspace.root
    launch = await asyncio.to_thread(Launch.of, workspace, cwd, outside)
    if not outside and len(os.fsencode(command)) > LONGEST_ARGUMENT:  # another command could swap the file
        command = await asyncio.to_thread(_from_file, workspace, command)
    shell = await prewarmer.take(launch) if prewarmer else None
    if not shell:
        shell = await Shell(launch).start()
    exited = asyncio.create_task(shell.exited.wait())
    tasks: list[asyncio.Task[object]] = [exited]
    guarding = None
    try:
        shell.give(command, write)
        if started:
            started(shell.process.get_pid())
        if guard:
            guarding = asyncio.create_task(guard(shell.process.get_pid()))
            tasks.append(guarding)
        done, _ = await asyncio.wait(tasks, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await shell.end()
    if exited in done:
        return Ran(shell.output(), shell.process.get_returncode())
    return Ran(shell.output(), None, guarding.result() if guarding and done else OUT_OF_TIME)


def _from_file(workspace: Workspace, command: str) -> str:
    """Put a long command into a file, and return a short one that runs it."""
    with tempfile.NamedTemporaryFile(dir=workspace.temp, delete=False) as script:
        script.write(os.fsencode(f"rm -f {shlex.quote(script.name)}; {command}"))
    return f". {shlex.quote(script.name)}"


def listening(pid: int) -> set[int]:
    """The TCP ports on which a process or its descendants listen."""
    import psutil

    ports: set[int] = set()
    with contextlib.suppress(psutil.Error):
        for process in [root := psutil.Process(pid), *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                ports |= {each.laddr.port for each in process.net_connections("tcp") if each.status == "LISTEN"}
    return ports
