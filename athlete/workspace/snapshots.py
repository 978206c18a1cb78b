"""Snapshots of a workspace, and what differs since one. Only files whose status has changed are read again."""

import contextlib
import functools
import os
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import msgspec
from msgspec import Struct

from athlete.settings.sources import MCP_FILE, holds_keys
from athlete.text import printable
from athlete.workspace.paths import Workspace, save
from athlete.workspace.tree import IGNORE_FILE, NEVER_WALKED, ignoring
from athlete.workspace.versions import ABSENT, Version, Versions, unkept

CLOCK_GRAIN = 0.01  # seconds by which a file's time can lag behind the clock
LARGEST_SNAPSHOT = 1 << 30  # bytes copied at once; the smallest files come first
REBASE_AFTER = 500  # differences from the stored manifest
WATCHED_ALWAYS = (".git", ".athlete", ".env")
SKIPPED = NEVER_WALKED.difference(WATCHED_ALWAYS) | {".pytest_cache", ".mypy_cache", ".ruff_cache"}


class Edit(Struct, frozen=True, array_like=True, gc=False):
    path: str
    before: Version
    after: Version

    @property
    def kind(self) -> str:
        return "added" if not self.before else "changed" if self.after else "removed"

    @property
    def of_git(self) -> bool:
        """It is to one of git's own files, which no list shows."""
        return "/.git/" in f"/{self.path}"


class Snapshot(Struct, frozen=True):
    """A stored manifest, and how the workspace differed from it. With no manifest, it is of the named files alone."""

    manifest: str
    differences: dict[str, Version]


Stamps = dict[str, int]
"""When each file of one folder last changed."""


class Manifest(Struct):
    folders: dict[str, Stamps] = {}
    versions: dict[str, Version] = {}


class Snapshots:
    """One for each workspace in a process. Its methods block, so they belong in a thread."""

    def __init__(self, root: Path, folder: Path, state: Path) -> None:
        self.root, self.versions = root, Versions(folder / "files")
        self._latest, self._state = folder / "latest", str(state)
        self._turn = threading.Lock()
        self._now: Manifest | None = None
        self._base, self._base_versions = "", dict[str, Version]()
        self._touched: set[str] = set()  # all that may differ from the base
        self._listings: dict[str, tuple[int, Stamps]] = {}

    def take(self, only: Iterable[str] | None = None) -> str:
        """Returns the snapshot's name, which holds across restarts."""
        if only is not None:
            snapshot = Snapshot("", {name: self.version(name) for name in only})
        else:
            with self._turn:
                now = self._update()
                differences = _differences(self._base_versions, now.versions, self._touched)
                if not self._base or len(differences) > REBASE_AFTER:
                    self._rebase(now)
                    differences = {}
                snapshot = Snapshot(self._base, differences)
                if self._latest.stat().st_mtime < time.time() - 86_400:
                    self._latest.touch()
                    self.versions.prune({self._base, *(each.rpartition(":")[2] for each in now.versions.values())})
        return self.versions.put(msgspec.msgpack.encode(snapshot))

    def edits_since(self, name: str) -> list[Edit]:
        if not (stored := self.versions.get(name)):
            return []
        then = msgspec.msgpack.decode(stored, type=Snapshot)
        if not then.manifest:
            edits = [Edit(path, before, self.version(path)) for path, before in then.differences.items()]
        else:
            with self._turn:
                now = self._update().versions
                if then.manifest != self._base and not self.versions.get(then.manifest):
                    return []
                base = self._base_versions if then.manifest == self._base else self._manifest(then.manifest).versions
                among = self._touched if then.manifest == self._base else base.keys() | now.keys()
                paths = _differences(base, now, among).keys() | then.differences.keys()
                edits = [
                    Edit(p, then.differences.get(p, base.get(p, ABSENT)), now.get(p, ABSENT)) for p in sorted(paths)
                ]
        for edit in (edits := [edit for edit in edits if edit.before != edit.after]):
            self.versions.refresh(edit.before)
        return edits

    def files(self) -> dict[str, Version]:
        with self._turn:
            return dict(self._update().versions)

    def version(self, name: str) -> Version:
        path = f"{self.root}/{name}"
        if name.rpartition("/")[2].startswith(".env") and os.path.lexists(path) and holds_keys(Path(path)):
            return unkept(os.lstat(path))
        if name == MCP_FILE and os.path.lexists(path):
            return unkept(os.lstat(path))
        return self.versions.keep(path)

    def _update(self) -> Manifest:
        if self._now is None:
            with contextlib.suppress(FileNotFoundError):
                self._base = self._latest.read_text()
            self._now = self._manifest(self._base)
            self._base, self._base_versions = self._base if self._now.folders else "", dict(self._now.versions)
        now, settled, ignoring_now = self._now, (time.time() - CLOCK_GRAIN) * 1e9, ignoring(self.root)

        def watched(name: str) -> bool:
            return name == printable(name) and (_always(name) or not ignoring_now(name))

        folders, room, fresh = self._survey(watched), LARGEST_SNAPSHOT, []
        new_rules = _stamp(folders, IGNORE_FILE) != _stamp(now.folders, IGNORE_FILE)
        for prefix in folders.keys() | now.folders.keys():
            old, new = now.folders.get(prefix, {}), folders.get(prefix, {})
            for entry in old.keys() | new.keys() if new_rules or old != new else ():
                name = prefix + entry
                if old.get(entry) == new.get(entry) and not new_rules:
                    continue
                if entry not in new or not watched(name):
                    if now.versions.pop(name, None):
                        self._touched.add(name)
                elif old.get(entry) != new[entry] or name not in now.versions:
                    fresh.append(name)
        self._touched.update(fresh)
        for name, status in self._smallest_first(fresh):
            room -= status.st_size
            now.versions[name] = self.version(name) if room > 0 else unkept(status)
            if status.st_ctime_ns >= settled:  # it could change again within the same tick of the clock
                prefix, slash, entry = name.rpartition("/")
                folders[prefix + slash] = folders[prefix + slash] | {entry: 0}
        now.folders = folders
        return now

    def _smallest_first(self, names: list[str]) -> list[tuple[str, os.stat_result]]:
        found = []
        for name in names:
            with contextlib.suppress(OSError):
                found.append((name, os.lstat(f"{self.root}/{name}")))
        return sorted(found, key=lambda each: each[1].st_size)

    def _survey(self, watched: Callable[[str], bool]) -> dict[str, Stamps]:
        """This runs twice for every command, so it does as little as it can."""
        stamps: dict[str, Stamps] = {}
        folders = [""]
        for prefix in folders:
            with contextlib.suppress(OSError):
                descriptor = os.open(f"{self.root}/{prefix}", os.O_RDONLY | os.O_DIRECTORY)
                try:
                    stamps[prefix], children = self._list(descriptor, prefix)
                finally:
                    os.close(descriptor)
                names = (f"{prefix}{child}/" for child in children if child not in SKIPPED)
                folders += [n for n in names if watched(n) and f"{self.root}/{n[:-1]}" != self._state]
        return stamps

    def _list(self, descriptor: int, prefix: str) -> tuple[Stamps, list[str]]:
        # Git never rewrites an object, so a folder of them is as it was while the folder's own time is.
        at = os.fstat(descriptor).st_ctime_ns if prefix[:-3].endswith(".git/objects/") else 0
        if at and (known := self._listings.get(prefix)) and known[0] == at:
            return known[1], []
        files, children = {}, []
        with os.scandir(descriptor) as entries:
            for entry in entries:
                try:
                    if entry.is_dir(follow_symlinks=False):
                        children.append(entry.name)
                    else:
                        files[entry.name] = entry.stat(follow_symlinks=False).st_ctime_ns
                except FileNotFoundError:
                    continue
        if 0 < at < (time.time() - CLOCK_GRAIN) * 1e9:
            self._listings[prefix] = at, files
        return files, children

    def _manifest(self, name: str) -> Manifest:
        stored = self.versions.get(name) if name else None
        return msgspec.msgpack.decode(stored, type=Manifest) if stored else Manifest()

    def _rebase(self, now: Manifest) -> None:
        folders = {
            prefix: {e: at for e, at in files.items() if prefix + e in now.versions}
            for prefix, files in now.folders.items()
        }
        stored = Manifest(folders, now.versions)
        self._base, self._base_versions = self.versions.put(msgspec.msgpack.encode(stored)), dict(now.versions)
        self._touched.clear()
        save(self._latest, self._base.encode())


def _always(name: str) -> bool:
    return any(part in WATCHED_ALWAYS for part in name.split("/"))


def _stamp(folders: dict[str, Stamps], name: str) -> int | None:
    folder, slash, entry = name.rpartition("/")
    return folders.get(folder + slash, {}).get(entry)


def _differences(old: dict[str, Version], new: dict[str, Version], among: Iterable[str]) -> dict[str, Version]:
    return {name: new.get(name, ABSENT) for name in among if old.get(name) != new.get(name)}


@functools.lru_cache(maxsize=32)
def _shared(root: Path, folder: Path, state: Path) -> Snapshots:
    return Snapshots(root, folder, state)


def of(workspace: Workspace) -> Snapshots:
    return _shared(workspace.root, workspace.state / "snapshots" / workspace.cache.name, workspace.state)
