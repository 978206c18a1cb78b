"""Guards the disk, and the files that have no copy, against a running command."""

import asyncio
import os
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO

from athlete.settings.language import say, some
from athlete.workspace import disk
from athlete.workspace.paths import Workspace
from athlete.workspace.snapshots import Edit, authors
from athlete.workspace.snapshots.leases import Leases
from athlete.workspace.snapshots.versions import ROOT, folders_of, path_of

MOST_MASKS = 64  # paths that are made read-only one by one; for more, their folders are
SHORTEST_PAUSE = 0.02  # seconds between two looks at a command


class Guard:
    """Runs beside one command, and says when it has to be ended. `entry` is the call's open file in the register."""

    def __init__(
        self, workspace: Workspace, leases: Leases, entry: BinaryIO, edits: Callable[[], list[Edit]], no_undo: bool
    ) -> None:
        self.filled_disk = False
        self.needed_a_copy = False
        self._meter = disk.Meter(workspace)
        self._leases = leases
        self._entry = entry
        self._edits = edits
        self._no_undo = no_undo

    async def run(self, pid: int) -> str:
        """Give signs of life while the command runs, and return the reason as soon as it has to be ended."""
        begun = time.monotonic()
        while True:
            pause = min((time.monotonic() - begun) / 4, self._meter.safe_seconds(), authors.LONGEST_SILENCE)
            await asyncio.sleep(max(pause, SHORTEST_PAUSE))
            os.utime(self._entry.fileno())
            if name := self._leases.refused:
                if not (self._no_undo or await asyncio.to_thread(self._leases.only_others_wait, pid)):
                    self.needed_a_copy = True
                    return f"it was about to write into {name}, which is too large to keep a copy of"
                self._leases.admit()
            if self._meter.used_up() and await asyncio.to_thread(self._meter.blames, pid, self._edits):
                self.filled_disk = True
                return "it was filling the disk"

    def reclaim_disk(self, edits: list[Edit]) -> list[str]:
        """After the command, take back what it has filled the disk with. Returns the names of those files."""
        blamed, removed = self._meter.reclaim([] if self._no_undo else edits)
        self.filled_disk |= blamed
        return removed


def full_disk_notice(removed: list[str]) -> str:
    """Return what the user is told of a command that filled the disk."""
    aftermath = say("disk_reclaimed", files=some(removed, 10, ", ")) if removed else say("disk_advice")
    return f"{say('disk_eaten')}\n{aftermath}"


def paths_to_mask(root: Path, files: Iterable[str]) -> tuple[Path, ...]:
    """Return few paths that cover these files. While there are too many, the deepest give way to their folders."""
    names = set(files)
    while len(names) > MOST_MASKS:
        depth = max(len(folders_of(name)) for name in names)
        deepest = {name for name in names if len(folders_of(name)) == depth}
        parents = {folders_of(name)[-1] for name in deepest} if depth else {ROOT}
        names = (names - deepest) | parents
    return tuple(Path(path_of(root, name)) for name in sorted(names))
