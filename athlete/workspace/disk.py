"""Keeps one command from using up the reserve of the state folder's disk, on which every conversation depends."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from athlete.store import reserve
from athlete.workspace import snapshots
from athlete.workspace.paths import Workspace
from athlete.workspace.sandbox import python
from athlete.workspace.snapshots import Edit
from athlete.workspace.snapshots.survey import CLOCK_GRAIN
from athlete.workspace.snapshots.versions import ABSENT, Version, facts, path_of

FASTEST_WRITING = 2 << 30  # bytes that a command might write in a second
FEW_LINES = 4096  # bytes
SLACK = 1 / 16  # of the reserve; so much can go while a command runs without anyone being blamed


class NewFile(NamedTuple):
    """A file that a command has made or enlarged."""

    size: int
    """The room that it has taken."""
    name: str
    take_back: Callable[[], None]


class Meter:
    """Measures how much of the reserve has gone since a command began."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._begun = time.time() - CLOCK_GRAIN
        free, self._reserve = reserve.measure(workspace.state)
        self._floor = min(free, self._reserve)
        self._cleared = 0  # of so many bytes used up, the command's files were found not to be the cause

    def used_up(self) -> int:
        """The bytes of the reserve that have gone, or 0 if they are too few to matter."""
        gone = self._floor - reserve.measure(self.workspace.state)[0]
        return gone if gone > min(self._reserve * SLACK, self._floor / 2) else 0

    def safe_seconds(self) -> float:
        """Return the least time that a command would need to reach the reserve."""
        return reserve.room(self.workspace.state) / FASTEST_WRITING

    def blames(self, pid: int, edits: Callable[[], list[Edit]]) -> bool:
        """Whether this process and its descendants are what eats the reserve."""
        if not (used_up := self.used_up()):
            return False
        if _written(pid) >= used_up / 2:
            return True
        if used_up <= self._cleared * 5 / 4:
            return False
        self._cleared = used_up  # `fallocate` and empty files take room without any writing
        scratch, output = self._new_files(edits())
        return sum(file.size for file in scratch + output) >= used_up / 2

    def reclaim(self, edits: list[Edit]) -> tuple[bool, list[str]]:
        """If the command's output is what ate the reserve, remove the largest of it until the reserve is back.

        Only where nobody else writes: a workspace outside the state folder is left to its owner.
        Returns whether the output was to blame, and the names of the files that were removed.
        """
        if not (used_up := self.used_up()):
            return False, []
        scratch, output = self._new_files(edits)
        if sum(file.size for file in scratch + output) < used_up / 2:
            return False, []
        state = self.workspace.state
        removable = scratch + output if self.workspace.in_state_folder else scratch
        removed = []
        for file in sorted(removable, key=lambda file: -file.size):
            if reserve.measure(state)[0] >= self._floor:
                break
            with contextlib.suppress(OSError):
                file.take_back()
                removed.append(file.name)
        return True, removed

    def _new_files(self, edits: list[Edit]) -> tuple[list[NewFile], list[NewFile]]:
        """What the command has put on the state folder's disk: in its temporary folders, and in the workspace."""
        root, state = self.workspace.root, self.workspace.state
        least = reserve.inode_worth(state)
        same_disk = os.stat(root).st_dev == os.stat(state).st_dev
        output = list(self._output(edits, least)) if same_disk else []
        return list(self._scratch_files(least)), output

    def _scratch_files(self, least: int) -> Iterator[NewFile]:
        of_python = python.own_files(self.workspace)  # they are made as the first command starts
        for top, label in ((self.workspace.temp, "$TMPDIR"), (self.workspace.cache, "$XDG_CACHE_HOME")):
            for folder, _, names in os.walk(top):
                for path in (Path(folder, name) for name in names):
                    with contextlib.suppress(OSError):
                        status = path.lstat()
                        if status.st_ctime >= self._begun and not (path in of_python and status.st_size <= FEW_LINES):
                            yield NewFile(max(status.st_size, least), f"{label}/{path.relative_to(top)}", path.unlink)

    def _output(self, edits: list[Edit], least: int) -> Iterator[NewFile]:
        """The files that have grown, with how much. One that was only moved is not among them."""
        files = [edit for edit in edits if not edit.of_folder]
        earlier = {_time_and_size(edit.before) for edit in files if edit.before}
        copies = snapshots.of(self.workspace).copies

        def take_back(edit: Edit) -> None:
            if not copies.holds(edit.before):
                raise FileNotFoundError(edit.path)
            for version in (ABSENT, edit.before):  # there is no room for both
                copies.restore(version, Path(path_of(self.workspace.root, edit.path)))

        for edit in files:
            if not edit.after or edit.in_doubt or _time_and_size(edit.after) in earlier:
                continue
            size = facts(edit.after).size
            grown = size - facts(edit.before).size if edit.before else max(size, least)
            if grown > 0:
                yield NewFile(grown, edit.path, partial(take_back, edit))


def _time_and_size(version: Version) -> tuple[int | None, int]:
    known = facts(version)
    return known.modified, known.size


def _written(pid: int) -> float:
    """The bytes that a process and its descendants have written anywhere. Infinite where the system does not tell."""
    import psutil

    if not hasattr(psutil.Process, "io_counters"):
        return float("inf")
    total = 0
    with contextlib.suppress(psutil.Error):
        for process in [top := psutil.Process(pid), *top.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                counted = process.io_counters()
                total += max(counted.write_bytes, counted.write_chars)
    return total
