"""Runs a command to its end, and leaves no process behind."""

import asyncio
import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from athlete.errors import ToolError
from athlete.workspace import sandbox
from athlete.workspace.paths import Workspace
from athlete.workspace.sandbox.environment import environment

KEPT_HEAD, KEPT_TAIL = 4 << 20, 1 << 20  # bytes of output; what lies between is counted and dropped
# Standard input is a pipe that only Athlete holds. When that closes, however Athlete ends, the whole group is killed.
LEASH = 'exec 3<&0 </dev/null; (read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec "$0" -c "$1" 3<&-'
LONGEST_ARGUMENT = 100_000  # bytes; Linux takes 128 kB
SHELL = shutil.which("bash", path=os.defpath) or "/bin/sh"


class Ran(Struct, frozen=True):
    output: str
    status: int | None
    """None if it was killed for taking too long."""

    @property
    def ending(self) -> str:
        return "[killed: it ran out of time]" if self.status is None else f"[exit status {self.status}]"


class _Watch(asyncio.SubprocessProtocol):
    def __init__(self, write: Callable[[bytes], None] | None) -> None:
        self.write = write
        self.head, self.tail, self.size = bytearray(), bytearray(), 0
        self.exited, self.drained = asyncio.Event(), asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self.size += len(data)
        if self.write:
            self.write(data)
            self.head = self.head or bytearray(data)
        elif len(self.head) < KEPT_HEAD:
            self.head += data
        else:
            self.tail += data
            del self.tail[:-KEPT_TAIL]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.drained.set()

    def process_exited(self) -> None:
        self.exited.set()

    def output(self) -> str:
        dropped = self.size - len(self.head) - len(self.tail)
        gap = f"\n[{dropped:,} bytes of output were dropped here]\n".encode() if dropped else b""
        return (self.head + gap + self.tail).decode(errors="replace")


async def run(
    workspace: Workspace,
    command: str,
    seconds: float,
    cwd: Path | None = None,
    started: Callable[[int], None] | None = None,
    write: Callable[[bytes], None] | None = None,
    *,
    outside: bool = False,
) -> Ran:
    """`started` gets the process id. With `write`, the output goes there, and only its first piece is returned.

    With `outside` there is no sandbox, though the environment still holds no key.
    """
    if "\0" in command:
        raise ToolError("A command cannot hold a NUL character.")
    cwd = cwd or workspace.root
    argv, variables = await asyncio.to_thread(_prepare, workspace, command, cwd, outside or workspace.sandbox == "off")
    process, watch = await asyncio.get_running_loop().subprocess_exec(
        lambda: _Watch(write),
        *argv,
        cwd=cwd,
        env=variables,
        stdin=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    try:
        if started:
            started(process.get_pid())
        in_time = await _within(seconds, watch.exited)
    finally:
        await _end(process, watch)
    return Ran(watch.output(), process.get_returncode() if in_time else None)


def _prepare(workspace: Workspace, command: str, cwd: Path, outside: bool) -> tuple[list[str], dict[str, str]]:
    backend = None if outside else sandbox.required(workspace)
    for folder in (workspace.temp, workspace.cache, workspace.results):
        folder.mkdir(parents=True, exist_ok=True)
    if not outside and len(text := os.fsencode(command)) > LONGEST_ARGUMENT:
        with tempfile.NamedTemporaryFile(dir=workspace.temp, delete=False) as script:
            script.write(f"rm -f {shlex.quote(script.name)}; ".encode() + text)
        command = f". {shlex.quote(script.name)}"
    argv = ["/bin/sh", "-c", LEASH, SHELL, command]
    return backend.confine(workspace, argv, cwd) if backend else argv, environment(workspace, backend)


async def _end(process: asyncio.SubprocessTransport, watch: _Watch) -> None:
    """The leash goes first: Landlock's launcher must live long enough to end the daemons."""
    with contextlib.closing(process):
        try:
            if leash := process.get_pipe_transport(0):
                leash.close()
            await _within(1, watch.exited)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.get_pid(), signal.SIGKILL)
        await watch.exited.wait()
        await _within(1, watch.drained)  # without a sandbox, a daemon can keep the pipe open


def listening(pid: int) -> set[int]:
    """The TCP ports on which a process or its descendants listen."""
    import psutil

    ports: set[int] = set()
    with contextlib.suppress(psutil.Error):
        for process in [root := psutil.Process(pid), *root.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                ports |= {each.laddr.port for each in process.net_connections("tcp") if each.status == "LISTEN"}
    return ports


async def _within(seconds: float, event: asyncio.Event) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
