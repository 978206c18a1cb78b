"""Walks a workspace for the stamp of each file and folder. This runs twice for every command, so it reads no file."""

import contextlib
import os
import re
import stat
import time
from collections.abc import Iterable
from pathlib import Path

from athlete.workspace.paths import DRAFT
from athlete.workspace.snapshots.versions import ROOT, path_of, stored_name

CLOCK_GRAIN = 0.01  # seconds by which a file's time can lag behind the clock
CACHES = frozenset({"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"})
CACHED = re.compile(r".*\.py[co](\.\d+)?|v|[\d.]+|CACHEDIR\.TAG|README\.md|\.gitignore|missing_stubs")
"""What programs put into those folders by themselves, and put there again. That alone is not watched."""

Stamps = dict[str, int]
"""For one folder and each file in it, a number that differs after any change. The folder itself has the name ""."""


def settled() -> float:
    """The latest time, in nanoseconds, at which a file can have changed without possibly changing again unseen."""
    return (time.time() - CLOCK_GRAIN) * 1e9


class Survey:
    """Walks one workspace. It remembers git's folders of objects, which need not be listed again."""

    def __init__(self, root: Path, state: Path) -> None:
        self.root = root
        self._state = f"{state}/"
        self._objects: dict[str, Stamps] = {}

    def walk(self, earlier: dict[str, Stamps]) -> dict[str, Stamps]:
        """Return each folder's stamps, by its prefix. What cannot be looked into counts as it was `earlier`."""
        stamps: dict[str, Stamps] = {}
        folders = [""]
        for prefix in folders:
            try:
                stamps[prefix], children = self._list(prefix)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError:
                stamps |= {below: known for below, known in earlier.items() if below.startswith(prefix)}
                stamps[prefix] = stamps.get(prefix, {}) | {"": time.time_ns()}
                continue
            if len(stamps[prefix]) == 1 and not children and _is_cache(prefix):
                del stamps[prefix]
            names = (f"{prefix}{child}/" for child in children)
            folders += [name for name in names if f"{self.root}/{name}" != self._state]
        return stamps

    def _list(self, prefix: str) -> tuple[Stamps, list[str]]:
        """Return a folder's stamps, and the names of the folders in it."""
        descriptor = os.open(f"{self.root}/{prefix}", os.O_RDONLY | os.O_DIRECTORY)
        try:
            own = os.fstat(descriptor)
            stamps = {"": own.st_ctime_ns + own.st_ino}
            children = []
            # Git never rewrites an object, so a folder of them is as it was while the folder's own stamp is.
            if (known := self._objects.get(prefix)) and known[""] == stamps[""]:
                return known, []
            is_cache = _is_cache(prefix)
            with os.scandir(descriptor) as entries:
                for entry in entries:
                    if is_cache and CACHED.fullmatch(entry.name):
                        continue
                    try:
                        if entry.is_dir(follow_symlinks=False):
                            children.append(entry.name)
                        else:  # with the inode, since files in folders that swap places keep their times
                            status = entry.stat(follow_symlinks=False)
                            stamps[entry.name] = status.st_ctime_ns + status.st_ino
                    except FileNotFoundError:
                        continue
        finally:
            os.close(descriptor)
        if prefix[:-3].endswith(".git/objects/") and not children and own.st_ctime_ns < settled():
            self._objects[prefix] = stamps
        return stamps, children


def _is_cache(prefix: str) -> bool:
    return prefix[:-1].rpartition("/")[2] in CACHES


def restamped(earlier: dict[str, Stamps], now: dict[str, Stamps]) -> dict[str, tuple[str, str]]:
    """Return the stored name of each path whose stamp differs, with its folder's prefix and its entry in there."""
    found = {}
    for prefix in now.keys() | earlier.keys():
        old, new = earlier.get(prefix, {}), now.get(prefix, {})
        if old == new:
            continue
        for entry in old.keys() | new.keys():
            if old.get(entry) != new.get(entry):
                found[stored_name(prefix + entry) or ROOT] = prefix, entry
    return found


def smallest_first(root: Path, names: Iterable[str]) -> list[tuple[str, os.stat_result]]:
    """Return the status of each name that stands for a folder, a file or a link. Pipes and sockets hold nothing."""
    found = []
    for name in names:
        with contextlib.suppress(OSError):
            status = os.lstat(path_of(root, name))
            kinds = (stat.S_IFDIR,) if name.endswith("/") else (stat.S_IFREG, stat.S_IFLNK)
            if stat.S_IFMT(status.st_mode) in kinds and not _is_draft(name.rpartition("/")[2]):
                found.append((name, status))
    return sorted(found, key=lambda each: each[1].st_size)


def _is_draft(entry: str) -> bool:
    """Whether this is the name of a file that Athlete is still writing."""
    return bool(DRAFT.fullmatch(entry))
