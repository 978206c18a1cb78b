"""Builds the sandbox for a session's next command while the model thinks, as that is most of a short one's time."""

import asyncio
import contextlib
from pathlib import Path
from weakref import WeakSet

from athlete.errors import ToolError
from athlete.workspace.commands.shells import Launch, Shell, within
from athlete.workspace.paths import Workspace

MOST = 4  # in the whole process, since a busy one has no time to build what may go unused
PAUSE = 0.02  # seconds, in which the request goes out to the model


class Prewarmer:
    """Keeps one sandbox ready for a session. It is used only if one built at that moment would be the same."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.cwd: Path | None = None
        """The folder of the last command. Before the first, nothing is built."""
        self._building: asyncio.Task[Shell | None] | None = None
        self._needed = asyncio.Event()

    def prepare(self) -> None:
        """Start building a sandbox in the background.

        Do not call it while a call's changes are still being put back: bubblewrap makes anew a file that it is to hide.
        """
        if self.cwd and not self._building and len(_held) < MOST:
            _held.add(self)
            self._needed.clear()
            self._building = asyncio.create_task(self._build(self.cwd))

    async def take(self, launch: Launch | None) -> Shell | None:
        """Return the waiting shell if it was started as `launch` says. Otherwise end it, and return None."""
        if launch:
            self.cwd = launch.cwd
        if not (building := self._building):
            return None
        self._needed.set()
        shell = await asyncio.shield(building)
        if self._building is not building:  # a closing came first
            return None
        self._building = None
        _held.discard(self)
        if shell and shell.exited.is_set():
            shell.process.close()  # without a signal, as its id may be another's by now
        elif shell and shell.launch != launch:
            await shell.end()
        else:
            return shell
        return None

    async def close(self) -> None:
        """End the waiting shell, and build no more until the next command. Cancelling does not cut this short."""
        self.cwd = None
        if self._building:
            await asyncio.shield(self.take(None))

    async def _build(self, cwd: Path) -> Shell | None:
        with contextlib.suppress(ToolError, OSError):  # the next command will meet it, and say so
            if not await within(PAUSE, self._needed):
                return await Shell(await asyncio.to_thread(Launch.of, self.workspace, cwd)).start()
        return None


_held = WeakSet[Prewarmer]()
