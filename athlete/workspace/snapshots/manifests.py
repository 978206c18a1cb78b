"""Takes snapshots of a workspace, and finds what differs since one. Only files with a new stamp are read again."""

import contextlib
import fcntl
import functools
import os
import stat
import threading
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from athlete.store import reserve
from athlete.workspace.paths import Workspace, key_of, save
from athlete.workspace.snapshots import running
from athlete.workspace.snapshots.copies import PIECE, Copies, Keeps, names_of, open_unfollowed
from athlete.workspace.snapshots.survey import Stamps, Survey, is_draft, settled
from athlete.workspace.snapshots.versions import (
    ABSENT,
    LINKED,
    ROOT,
    UNKEPT,
    Edit,
    Version,
    facts,
    folders_of,
    path_of,
    real_name,
    stored_name,
    unchanged,
    version_of,
)
from athlete.workspace.tree import by_products

MOST_COPIED = 4 << 30  # bytes of copies for one workspace
PRESENT_SHARE = 1 / 4  # of that, for the files as they are now; small ones may take half as much again
LARGE_SHARE = 7 / 8  # of that, past which only small files are copied
ALWAYS_KEPT, KEPT = 86_400, 30 * 86_400  # seconds after a version was replaced
BLOCK = 4096  # bytes that even the smallest copy takes
REBASE_AFTER = 500  # differences from the stored manifest


class Stored(Struct, frozen=True):
    """A snapshot on disk: a manifest's name, and how the workspace differed from it. With none, just these paths."""

    manifest: str
    differences: dict[str, Version]


class Manifest(Struct):
    folders: dict[str, Stamps] = {}
    versions: dict[str, Version] = {}


@dataclass(frozen=True)
class Snapshot:
    name: str
    """It holds across restarts."""
    stored: Stored
    base: dict[str, Version]

    def get(self, path: str) -> Version:
        return self.stored.differences.get(path, self.base.get(path, ABSENT))


class Snapshots:
    """The snapshots of one workspace. The methods block, so they belong in a thread."""

    def __init__(self, root: Path, folder: Path, state: Path) -> None:
        self.root, self.folder, self.state, self.copies = root, folder, state, Copies(folder)
        self.uncopied: dict[str, Version] = {}
        """The files that have no copy, as of the last look at the whole workspace."""
        self._survey, self._lock, self._has_turn = Survey(root, state), threading.RLock(), False
        self._now: Manifest | None = None
        self._base, self._base_versions = "", dict[str, Version]()
        self._touched: set[str] = set()  # all that may differ from the base
        self._copied = 0  # bytes of the present files that have a copy
        self._left_at: int | None = None  # when the copies last changed, as far as this object knows
        self._changed_elsewhere = True

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Keep other threads and processes away from these snapshots. It can be entered again from inside."""
        with self._lock:
            if self._has_turn:
                yield
                return
            for folder in (self.copies.files, self.copies.links):
                os.makedirs(folder, 0o700, exist_ok=True)
            with open(f"{self.folder}/lock", "ab", buffering=0) as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                self._has_turn = True
                self._changed_elsewhere |= os.stat(self.copies.files).st_ctime_ns != self._left_at
                try:
                    yield
                finally:
                    self._has_turn = False
                    with contextlib.suppress(OSError):
                        self._left_at = os.stat(self.copies.files).st_ctime_ns
                        if self.copies.written:
                            self._count(self._total())

    def take(self, only: Iterable[str] | None = None) -> Snapshot:
        """Take a snapshot of the workspace, or of some paths, and keep as much of their content as can be kept."""
        with self.turn():
            if only is not None:
                stored, base = Stored("", self.look(only)), {}
            else:
                now = self._update(linking=True)
                differences = self._differences(self._base_versions, self._touched)
                if not self._base or len(differences) > REBASE_AFTER:
                    self._rebase(now)
                    differences = {}
                stored, base = Stored(self._base, differences), self._base_versions
            return Snapshot(self.copies.put(msgspec.msgpack.encode(stored)), stored, base)

    def load(self, name: str) -> Snapshot | None:
        """A snapshot that was taken earlier, unless it has been removed."""
        if not (data := self.copies.get(name)):
            return None
        stored = msgspec.msgpack.decode(data, type=Stored)
        with self._lock:
            known = stored.manifest == self._base
            base = self._base_versions if known else self._manifest(stored.manifest).versions
        if stored.manifest and not (known or self.copies.get(stored.manifest)):
            return None
        return Snapshot(name, stored, base if stored.manifest else {})

    def edits_since(self, then: Snapshot) -> list[Edit]:
        """What differs now, in the order of the paths."""
        with self.turn():
            if not then.stored.manifest:
                now = self.look(then.stored.differences, linking=False)
                edits = [Edit(path, then.get(path), now[path]) for path in sorted(now)]
            else:
                now = self._update(linking=False).versions
                among = self._touched if then.base is self._base_versions else then.base.keys() | now.keys()
                paths = self._differences(then.base, among).keys() | then.stored.differences.keys()
                edits = [Edit(path, then.get(path), now.get(path, ABSENT)) for path in sorted(paths)]
            edits = [edit for edit in edits if not unchanged(edit.before, edit.after)]
            for edit in edits:
                if edit.before and not edit.of_folder:
                    self.copies.refresh(edit.before)
        if not (edits and then.stored.manifest):
            return edits
        ignored = by_products(self.root)
        edits = [Edit(e.path, e.before, e.after, ignored=True) if ignored(e.path) else e for e in edits]
        if not then.get(ROOT):  # 0.1.0 took it, and saw only ordinary files
            return [edit for edit in edits if edit.before or (edit.listed and "\ufffd" not in edit.path)]
        return edits

    def files(self) -> dict[str, Version]:
        """The present version of every file and link."""
        with self.turn():
            return {name: each for name, each in self._update(linking=False).versions.items() if name[-1] != "/"}

    def version(self, name: str) -> Version:
        return self.look([name], linking=False)[name]

    def look(
        self, names: Iterable[str], *, linking: bool = True, never_copied: Collection[str] = ()
    ) -> dict[str, Version]:
        """The present versions of these paths, with their content kept. What lies behind a link counts as absent.

        The files with the inodes in `never_copied` get no copy now either, so that they are known by the same names.
        """
        is_link = functools.cache(lambda folder: os.path.islink(path_of(self.root, folder)))
        versions = dict.fromkeys(names, ABSENT)
        with self.turn():
            found = self._smallest_first(name for name in versions if not any(map(is_link, folders_of(name))))
            fits = self.room_for(sum(status.st_size for _, status in found))
            for name, status in found:
                by_inode = str(status.st_ino) in never_copied
                versions[name] = self._keep(name, status, (lambda size: False) if by_inode else fits, linking)
        return versions

    def room_for(self, wanted: int, reserves: float = 1 / 2) -> Callable[[int], bool]:
        """Make room for so many bytes if need be, and return a test of whether a further file of some size fits.

        It does if it keeps the copies within their limit, and leaves so many times the disk's reserve.
        """
        wanted = min(wanted, int(MOST_COPIED * PRESENT_SHARE))
        if wanted and self._total() + wanted > MOST_COPIED * LARGE_SHARE:
            self.prune(time.time(), int(MOST_COPIED * (1 - LARGE_SHARE)) + wanted)
        on_disk, allowed, start = reserve.room(self.state, reserves), MOST_COPIED - self._total(), self.copies.written
        files, most_files = 0, reserve.spare_inodes(self.state, reserves)

        def fits(size: int) -> bool:
            nonlocal files
            if not size:  # all empty files share one copy
                return True
            used = self.copies.written - start + size
            limit = allowed - MOST_COPIED * (1 - LARGE_SHARE) if size > PIECE else allowed
            files += 1
            has_room = used + files * BLOCK <= on_disk and files <= most_files
            return has_room and size <= MOST_COPIED * PRESENT_SHARE and used <= limit

        return fits

    def prune(self, now: float, room: int = 0) -> None:
        """Drop the copies of earlier versions that are too old, then the oldest until there is this much room."""
        most = MOST_COPIED - room
        self.drop(self._present(), lambda at, size, _: at > now - ALWAYS_KEPT or (at > now - KEPT and size <= most))

    def share_disk(self) -> None:
        """Drop the oldest earlier versions, however young, until they take no more of the disk than they leave free."""
        self._loaded()
        earlier, free = self._total() - self._copied + self.copies.linked_size(), reserve.room(self.state)
        if earlier > max(free, PIECE):
            most = self._copied + max((earlier + free) // 2, PIECE // 2)
            self.drop(self._present(), lambda _, copied, linked: copied + linked <= most)

    def drop(self, needed: Collection[str], keeps: Keeps) -> None:
        """Drop copies as `Copies.prune` does, but never one that an open call or a worktree depends on."""
        with self.turn():
            calls = [call for call in running.around(self.root, self.state) if call.header.root == bytes(self.root)]
            names = [call.header.snapshot for call in calls]
            with contextlib.suppress(FileNotFoundError):
                names.append((self.folder / "pinned").read_text())
            self.copies.prune({*needed, *self.needed_by(names)}, keeps)
            self._count(self.copies.size())
            self._changed_elsewhere = True

    def keep_only(self, needed: Collection[str], present: Callable[[str], bool], since: float) -> None:
        """Drop all copies but the `needed` ones, and those of the unchanged files that `present` picks by name.

        Those that were used `since` that time stay too, as a call may need them that is in no journal yet.
        """
        with self.turn():
            versions = self._loaded().versions
            found = self._smallest_first(filter(present, versions))
            current = [versions[name] for name, status in found if facts(versions[name]).modified == status.st_mtime_ns]
            kept = {*needed, *names_of(current), *([self._base] if current else [])}
            self.drop(kept, lambda at, *_: at > since)

    def needed_by(self, snapshots: Iterable[str]) -> set[str]:
        """The names of all that it takes to go back to these snapshots."""
        needed = set[str]()
        for each in filter(None, map(self.load, set(snapshots))):
            needed |= {each.name, each.stored.manifest}
            needed |= names_of((each.base | each.stored.differences).values())
        return needed

    def pin(self, snapshot: Snapshot) -> None:
        """Keep a snapshot for as long as this workspace exists."""
        save(self.folder / "pinned", snapshot.name.encode())

    def drop_spare_links(self) -> None:
        """Remove the hard links to files that still exist, so that a file which the user deletes frees its room."""
        if not (os.path.isdir(self.copies.links) and os.listdir(self.copies.links)):
            return
        with self.turn():
            if not any(call.alive for call in running.around(self.root, self.state)):
                self.copies.drop_links(names_of(self._update(linking=False).versions.values()))

    def _present(self) -> set[str]:
        """The names of the copies of the present files. Some may be missed: then they are made again."""
        with self.turn():
            return {*names_of(self._loaded().versions.values()), self._base}

    def _loaded(self) -> Manifest:
        if self._now is None:
            with contextlib.suppress(FileNotFoundError):
                self._base = (self.folder / "manifest").read_text()
            stored = self._manifest(self._base)
            self._now, self._base_versions = Manifest(_renamed(stored.folders, real_name)), stored.versions
            for name, version in stored.versions.items():
                self._set(name, version)
            self._touched.clear()
        return self._now

    def _update(self, linking: bool) -> Manifest:
        """Bring the manifest up to date. With `linking`, files that get no copy get a hard link."""
        now, recent = self._loaded(), settled()
        again = [*self._without_their_copies(), *(self.uncopied if linking else ())]
        folders, fresh = self._survey.walk(now.folders), dict[str, tuple[str, str]]()
        for prefix in folders.keys() | now.folders.keys():
            old, new = now.folders.get(prefix, {}), folders.get(prefix, {})
            for entry in old.keys() | new.keys() if old != new else ():
                if old.get(entry) != new.get(entry):
                    fresh[stored_name(prefix + entry) or ROOT] = prefix, entry
        for name in [name for name, (prefix, entry) in fresh.items() if entry not in folders.get(prefix, ())]:
            self._set(name, ABSENT)
            del fresh[name]
        found = self._smallest_first({*fresh, *(name for name in again if name in now.versions)})
        for name in fresh.keys() - {name for name, _ in found}:
            self._set(name, ABSENT)
        fits = self._room_for_present(found)
        for name, status in found:
            self._set(name, ABSENT)
            self._set(name, self._keep(name, status, fits, linking))
            if status.st_ctime_ns >= recent and name in fresh:  # it could change again within the same tick
                prefix, entry = fresh[name]
                folders[prefix] = folders[prefix] | {entry: 0}
        now.folders = folders
        return now

    def _room_for_present(self, found: list[tuple[str, os.stat_result]]) -> Callable[[int], bool]:
        """As `room_for`, for files that nothing threatens yet. They leave room for those that are being replaced."""
        if not found:
            return lambda size: False
        share = MOST_COPIED * PRESENT_SHARE
        fits = self.room_for(sum(status.st_size for name, status in found if name not in self.uncopied), reserves=2)
        return lambda size: self._copied + size <= (share if size > PIECE else share * 3 / 2) and fits(size)

    def _without_their_copies(self) -> list[str]:
        """Another process may have pruned, or a person may have cleared the folder."""
        if not self._changed_elsewhere:
            return []
        self._changed_elsewhere, is_there = False, self.copies.checker()
        if not (self.copies.get(self._base) and (self.folder / "manifest").exists()):
            self._base = ""
        return [name for name, version in self._loaded().versions.items() if not is_there(version)]

    def _set(self, name: str, version: Version) -> None:
        versions = self._loaded().versions
        if (old := versions.pop(name, ABSENT)) and not self.uncopied.pop(name, None) and name[-1] != "/":
            self._copied -= facts(old).size
        if version:
            versions[name], known = version, facts(version)
            if known.content.startswith((LINKED, UNKEPT)):
                self.uncopied[name] = version
            elif name[-1] != "/":
                self._copied += known.size
        self._touched.add(name)

    def _keep(self, name: str, status: os.stat_result, fits: Callable[[int], bool], linking: bool) -> Version:
        """Return the version of what stands at a path, and copy it if it fits, or else link to it."""
        path = path_of(self.root, name)
        if stat.S_ISDIR(status.st_mode):
            return version_of(status, "" if os.access(path, os.R_OK | os.X_OK) else UNKEPT)
        try:
            if stat.S_ISLNK(status.st_mode):
                return version_of(status, self.copies.put(os.fsencode(os.readlink(path))))
            if fits(status.st_size):
                descriptor = open_unfollowed(path)
                try:
                    return version_of(status, self.copies.copy(descriptor, status.st_size))
                finally:
                    os.close(descriptor)
        except OSError:
            if not os.path.lexists(path):
                return ABSENT
        # On a full disk a large file gets no link, or deleting it would free nothing.
        linking = linking and (status.st_size <= PIECE or reserve.room(self.state) > 0)
        linking = linking and reserve.spare_inodes(self.state, 1 / 2) > 0  # on tmpfs, a link takes one
        linked = linking and stat.S_ISREG(status.st_mode) and self.copies.link(path, status.st_ino)
        return version_of(status, f"{LINKED if linked else UNKEPT}{status.st_ino}")

    def _smallest_first(self, names: Iterable[str]) -> list[tuple[str, os.stat_result]]:
        """The status of each name that stands for a folder, a file or a link. Pipes and sockets hold nothing."""
        found = []
        for name in names:
            with contextlib.suppress(OSError):
                status = os.lstat(path_of(self.root, name))
                kinds = (stat.S_IFDIR,) if name[-1] == "/" else (stat.S_IFREG, stat.S_IFLNK)
                if stat.S_IFMT(status.st_mode) in kinds and not is_draft(name.rpartition("/")[2]):
                    found.append((name, status))
        return sorted(found, key=lambda each: each[1].st_size)

    def _differences(self, old: dict[str, Version], among: Iterable[str]) -> dict[str, Version]:
        new = self._loaded().versions
        return {name: new.get(name, ABSENT) for name in among if old.get(name) != new.get(name)}

    def _manifest(self, name: str) -> Manifest:
        stored = self.copies.get(name) if name else None
        return msgspec.msgpack.decode(stored, type=Manifest) if stored else Manifest()

    def _rebase(self, now: Manifest) -> None:
        base = self.copies.put(msgspec.msgpack.encode(Manifest(_renamed(now.folders, stored_name), now.versions)))
        save(self.folder / "manifest", base.encode())
        self._base, self._base_versions = base, dict(now.versions)
        self._touched.clear()

    def _total(self) -> int:
        """The bytes of all copies, from a tally that spares looking at each."""
        try:
            return int((self.folder / "size").read_text()) + self.copies.written
        except (FileNotFoundError, ValueError):
            self._count(size := self.copies.size())
            return size

    def _count(self, size: int) -> None:
        with contextlib.suppress(OSError), open(os.open(self.folder / "size", os.O_WRONLY | os.O_CREAT), "wb") as tally:
            tally.write(b"%020d" % size)
        self.copies.written = 0


def _renamed(folders: dict[str, Stamps], rename: Callable[[str], str]) -> dict[str, Stamps]:
    return {rename(prefix): {rename(entry): at for entry, at in stamps.items()} for prefix, stamps in folders.items()}


def folder_of(root: Path, state: Path) -> Path:
    return state / "snapshots" / key_of(root)


@functools.lru_cache(maxsize=32)
def _shared(root: Path, state: Path) -> Snapshots:
    return Snapshots(root, folder_of(root, state), state)


def of(workspace: Workspace) -> Snapshots:
    return _shared(workspace.root, workspace.state)
