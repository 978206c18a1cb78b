"""Keeps one command from using up the reserve of the state folder's disk, on which every conversation depends."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from athlete.store import reserve
from athlete.workspace import snapshots
from athlete.workspace.paths import Workspace
from athlete.workspace.snapshots import Edit
from athlete.workspace.snapshots.survey import CLOCK_GRAIN
from athlete.workspace.snapshots.versions import ABSENT, facts, path_of

FASTEST = 2 << 30  # bytes that a command might write in a second
SLACK = 1 / 16  # of the reserve; so much can go while a command runs without anyone being blamed

NewFile = tuple[int, str, Callable[[], None]]
"""The room that a file has taken, its name, and how to take it back."""


class Meter:
    """Measures how much of the reserve has gone since a command began."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self._begun = workspace, time.time() - CLOCK_GRAIN
        free, self._reserve = reserve.measure(workspace.state)
        self._floor = min(free, self._reserve)
        self._cleared = 0  # of so many eaten bytes, the command's files were found not to be the cause

    def eaten(self) -> int:
        """The bytes of the reserve that have gone, or 0 if they are too few to matter."""
        gone = self._floor - reserve.measure(self.workspace.state)[0]
        return gone if gone > min(self._reserve * SLACK, self._floor / 2) else 0

    def safe_seconds(self) -> float:
        """For how long the reserve cannot be reached."""
        return reserve.room(self.workspace.state) / FASTEST

    def blames(self, pid: int, edits: Callable[[], list[Edit]]) -> bool:
        """Whether this process and its descendants are what eats the reserve."""
        if not (eaten := self.eaten()) or _written(pid) >= eaten / 2:
            return bool(eaten)
        if eaten <= self._cleared * 5 / 4:
            return False
        self._cleared = eaten  # `fallocate` and empty files take room without any writing
        return sum(size for files in self._new_files(edits()) for size, _, _ in files) >= eaten / 2

    def reclaim(self, edits: list[Edit]) -> tuple[bool, list[str]]:
        """If the command's output is what ate the reserve, remove the largest of it until the reserve is back.

        Only where nobody else writes: a workspace outside the state folder is left to its owner.
        Returns whether the output was to blame, and the names of the files that were removed.
        """
        if not (eaten := self.eaten()):
            return False, []
        workspace, (scratch, output) = self.workspace, self._new_files(edits)
        own = workspace.root.is_relative_to(workspace.state)
        if sum(size for size, _, _ in (*scratch, *output)) < eaten / 2:
            return False, []
        removed = []
        for _, name, remove in sorted([*scratch, *(output if own else ())], key=lambda each: -each[0]):
            if reserve.measure(workspace.state)[0] >= self._floor:
                break
            with contextlib.suppress(OSError):
                remove()
                removed.append(name)
        return True, removed

    def _new_files(self, edits: list[Edit]) -> tuple[list[NewFile], list[NewFile]]:
        """What the command has put on the state folder's disk: in its temporary folders, and in the workspace."""
        root, state = self.workspace.root, self.workspace.state
        least, near = reserve.inode_worth(state), os.stat(root).st_dev == os.stat(state).st_dev
        return list(self._scratch_files(least)), list(self._output(edits, least)) if near else []

    def _scratch_files(self, least: int) -> Iterator[NewFile]:
        for top, label in ((self.workspace.temp, "$TMPDIR"), (self.workspace.cache, "$XDG_CACHE_HOME")):
            for folder, _, names in os.walk(top):
                for path in (Path(folder, name) for name in names):
                    with contextlib.suppress(OSError):
                        if (status := path.lstat()).st_ctime >= self._begun:
                            yield max(status.st_size, least), f"{label}/{path.relative_to(top)}", path.unlink

    def _output(self, edits: list[Edit], least: int) -> Iterator[NewFile]:
        """The files that have grown, with how much. One that was only moved is not among them."""
        files = [edit for edit in edits if not edit.of_folder]
        earlier = {facts(edit.before)[1:3] for edit in files if edit.before}
        copies, root = snapshots.of(self.workspace).copies, self.workspace.root

        def take_back(edit: Edit) -> None:
            if not copies.holds(edit.before):
                raise FileNotFoundError(edit.path)
            for version in (ABSENT, edit.before):  # there is no room for both
                copies.restore(version, Path(path_of(root, edit.path)))

        for edit in files:
            grown = (facts(edit.after).size if edit.after else 0) - (facts(edit.before).size if edit.before else 0)
            grown = grown if edit.before else max(grown, least)
            if grown > 0 and facts(edit.after)[1:3] not in earlier and not edit.in_doubt:
                yield grown, edit.path, partial(take_back, edit)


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
