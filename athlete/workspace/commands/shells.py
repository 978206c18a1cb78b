"""A shell that has started, in the sandbox or outside, and waits for its one command."""

import asyncio
import contextlib
import os
import shlex
import shutil
import signal
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Self, cast

from msgspec import Struct

from athlete.workspace import sandbox
from athlete.workspace.paths import Workspace, ensure_folder
from athlete.workspace.sandbox.environment import environment
from athlete.workspace.sandbox.python import with_python

KEPT_HEAD, KEPT_TAIL = 4 << 20, 1 << 20  # bytes of output; what lies between is counted and dropped
# Standard input is a pipe that only Athlete holds. When that closes, however Athlete ends, a watchdog kills the group.
# The command comes through it too. The braces keep one that arrives only in part from running.
WRAPPER = "{ exec 3<&0 </dev/null; (read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & exec %s 3<&-; }\n"
SHELL = shutil.which("bash", path=os.defpath) or "/bin/sh"


class Launch(Struct, frozen=True):
    """How a shell starts. Two equal ones give shells that can see and do the same."""

    argv: list[str]
    variables: dict[str, str]
    cwd: Path
    fingerprints: dict[Path, sandbox.Fingerprint]

    @classmethod
    def of(cls, workspace: Workspace, cwd: Path, outside: bool = False) -> Self:
        """Work out how a shell has to start now, and make the folders that it needs. This blocks."""
        backend = None if outside or workspace.sandbox == "off" else sandbox.required(workspace)
        for folder in (workspace.temp, workspace.cache, workspace.results):
            ensure_folder(folder)
        view = sandbox.view_of(workspace, cwd)
        argv = ["/bin/sh", "-s"]
        if backend:
            argv = backend.confine(view, argv)
        variables = environment(workspace, backend)
        if backend or workspace.sandbox == "off":  # what a command has installed must not get out on an approval
            variables = with_python(variables, workspace, cwd)
        return cls(argv, variables, cwd, view.fingerprints)


class Shell(asyncio.SubprocessProtocol):
    """A started shell that takes one command, and collects its output."""

    process: asyncio.SubprocessTransport

    def __init__(self, launch: Launch) -> None:
        self.launch = launch
        self.exited = asyncio.Event()
        self._drained = asyncio.Event()
        self._write: Callable[[bytes], None] | None = None
        self._head = bytearray()
        self._tail = bytearray()
        self._size = 0

    async def start(self) -> Self:
        self.process, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: self,
            *self.launch.argv,
            cwd=self.launch.cwd,
            env=self.launch.variables,
            stdin=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
        return self

    @property
    def _input(self) -> asyncio.WriteTransport:
        return cast(asyncio.WriteTransport, self.process.get_pipe_transport(0))

    def give(self, command: str, write: Callable[[bytes], None] | None) -> None:
        """Send the shell its command. With `write`, the output goes there as it comes."""
        self._write = write
        if write and self._head:  # why the sandbox failed to start
            write(bytes(self._head))
        self._input.write(os.fsencode(WRAPPER % shlex.join([SHELL, "-c", command])))

    def output(self) -> str:
        """Return the output so far. Of a very long one, the middle is left out."""
        dropped = self._size - len(self._head) - len(self._tail)
        gap = f"\n[{dropped:,} bytes of output were dropped here]\n".encode() if dropped else b""
        return (self._head + gap + self._tail).decode(errors="replace")

    async def end(self) -> None:
        """End the shell and all that it started.

        Its input is closed before it is killed: Landlock's launcher must live long enough to end the daemons.
        """
        with contextlib.closing(self.process):
            try:
                self._input.close()
                await within(1, self.exited)
            finally:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(self.process.get_pid(), signal.SIGKILL)
            await self.exited.wait()
            await within(1, self._drained)  # without a sandbox, a daemon can keep the pipe open

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        self._size += len(data)
        if self._write:
            self._write(data)
            self._head = self._head or bytearray(data)
        elif len(self._head) < KEPT_HEAD:
            self._head += data
        else:
            self._tail += data
            del self._tail[:-KEPT_TAIL]

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._drained.set()

    def process_exited(self) -> None:
        self.exited.set()


async def within(seconds: float, event: asyncio.Event) -> bool:
    """Wait up to `seconds` for an event, and return whether it is set."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()
