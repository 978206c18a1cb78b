"""Takes snapshots of a workspace, and finds what differs since one. Only files with a new stamp are read again."""

import functools
import os
import stat
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import AbstractContextManager
from pathlib import Path

from athlete.store import reserve
from athlete.workspace.paths import Workspace, key_of
from athlete.workspace.snapshots import attributes, running
from athlete.workspace.snapshots.copies import PIECE, Copies, names_of, open_unfollowed
from athlete.workspace.snapshots.lock import Lock
from athlete.workspace.snapshots.manifests import Manifests, Snapshot
from athlete.workspace.snapshots.pruning import Pruner
from athlete.workspace.snapshots.quota import Fits, Quota, nothing_fits, within_present_share
from athlete.workspace.snapshots.survey import Survey, restamped, settled, smallest_first
from athlete.workspace.snapshots.versions import (
    ABSENT,
    LINKED,
    ROOT,
    UNKEPT,
    Edit,
    Version,
    folders_of,
    path_of,
    unchanged,
    version_of,
)
from athlete.workspace.tree import by_products


class Snapshots:
    """The snapshots of one workspace. The methods block, so they belong in a thread."""

    def __init__(self, root: Path, folder: Path, state: Path) -> None:
        self.root = root
        self.state = state
        self.copies = Copies(folder)
        self._survey = Survey(root, state)
        self._manifests = Manifests(folder, self.copies)
        self._quota = Quota(folder, state, self.copies)
        self._lock = Lock(folder, self.copies, self._quota)
        self._pruner = Pruner(root, state, self._manifests, self._quota, self._lock)

    @property
    def uncopied(self) -> dict[str, Version]:
        """The files that have no copy, as of the last look at the whole workspace."""
        return self._manifests.uncopied

    def turn(self) -> AbstractContextManager[None]:
        """Keep other threads and processes away from these snapshots. It can be entered again from inside."""
        return self._lock.hold()

    def take(self, only: Iterable[str] | None = None) -> Snapshot:
        """Take a snapshot of the workspace, or of some paths, and keep as much of their content as can be kept."""
        with self.turn():
            if only is not None:
                return self._manifests.snapshot_of(self.look(only))
            self._update(linking=True)
            return self._manifests.snapshot()

    def load(self, name: str) -> Snapshot | None:
        """Return a snapshot that was taken earlier, unless it has been removed."""
        with self._lock.among_threads:
            return self._manifests.load(name)

    def edits_since(self, then: Snapshot) -> list[Edit]:
        """Return what differs now from a snapshot, in the order of the paths."""
        is_whole = bool(then.stored.manifest)
        with self.turn():
            if is_whole:
                now = self._update(linking=False)
                paths = self._manifests.paths_to_compare(then)
            else:
                now = self.look(then.stored.differences, linking=False)
                paths = set(now)
            edits = [Edit(path, then.get(path), now.get(path, ABSENT)) for path in sorted(paths)]
            edits = [edit for edit in edits if not unchanged(edit.before, edit.after)]
            for edit in edits:
                if edit.before and not edit.of_folder:
                    self.copies.refresh(edit.before)
        if not (edits and is_whole):
            return edits
        ignored = by_products(self.root)
        edits = [Edit(e.path, e.before, e.after, ignored=True) if ignored(e.path) else e for e in edits]
        if not then.get(ROOT):  # 0.1.0 took it, and saw only ordinary files
            return [edit for edit in edits if edit.before or (edit.listed and "\ufffd" not in edit.path)]
        return edits

    def files(self) -> dict[str, Version]:
        """Return the present version of every file and link."""
        with self.turn():
            return {name: each for name, each in self._update(linking=False).items() if not name.endswith("/")}

    def version(self, name: str) -> Version:
        """Return the present version of one path."""
        return self.look([name], linking=False)[name]

    def look(
        self, names: Iterable[str], *, linking: bool = True, never_copied: Collection[str] = ()
    ) -> dict[str, Version]:
        """Return the present versions of these paths, and keep their content. What lies behind a link is absent.

        The files with the inodes in `never_copied` get no copy now either, so that they are known by the same names.
        """
        is_link = functools.cache(lambda folder: os.path.islink(path_of(self.root, folder)))
        versions = dict.fromkeys(names, ABSENT)
        with self.turn():
            reachable = [name for name in versions if not any(map(is_link, folders_of(name)))]
            found = smallest_first(self.root, reachable)
            fits = self.room_for(sum(status.st_size for _, status in found))
            for name, status in found:
                by_inode = str(status.st_ino) in never_copied
                versions[name] = self._keep(name, status, nothing_fits if by_inode else fits, linking)
        return versions

    def room_for(self, wanted: int, reserves: float = 1 / 2) -> Fits:
        """Make room for so many bytes if need be, and return a test of whether one more file may be copied.

        It may if it keeps the copies within their limit, and leaves so many times the disk's reserve.
        """
        if room := self._quota.room_to_free(wanted):
            self.prune(time.time(), room)
        return self._quota.fits(reserves)

    def prune(self, now: float, room: int = 0) -> None:
        """Drop the copies of earlier versions that are too old, then the oldest until there is this much room."""
        with self.turn():
            self._pruner.drop_old(now, room)

    def share_disk(self) -> None:
        """Drop the oldest earlier versions, however young, until they take no more of the disk than they leave free."""
        with self.turn():
            self._pruner.share_disk()

    def keep_only(self, needed: Collection[str], present: Callable[[str], bool], since: float) -> None:
        """Drop all copies but the `needed` ones, and those of the unchanged files that `present` picks by name.

        Those that were used `since` that time stay too, as a call may need them that is in no journal yet.
        """
        with self.turn():
            self._pruner.keep_only(needed, present, since)

    def needed_by(self, snapshots: Iterable[str]) -> set[str]:
        """Return the names of all copies that it takes to go back to these snapshots."""
        with self._lock.among_threads:
            return self._manifests.needed_by(snapshots)

    def pin(self, snapshot: Snapshot) -> None:
        """Keep a snapshot for as long as this workspace exists."""
        with self.turn():
            self._pruner.pin(snapshot.name)

    def drop_spare_links(self) -> None:
        """Remove the hard links to files that still exist, so that a file which the user deletes frees its room."""
        if not (os.path.isdir(self.copies.links) and os.listdir(self.copies.links)):
            return
        with self.turn():
            if not any(call.alive for call in running.around(self.root, self.state)):
                self.copies.drop_links(names_of(self._update(linking=False).values()))

    def _update(self, linking: bool) -> dict[str, Version]:
        """Bring the manifest up to date, and return its versions. With `linking`, a file with no copy gets a link."""
        manifests = self._manifests
        now = manifests.present
        recent = settled()
        again = self._without_their_copies()
        if linking:
            again += self.uncopied
        folders = self._survey.walk(now.folders)
        fresh = {}
        for name, (prefix, entry) in restamped(now.folders, folders).items():
            if entry in folders.get(prefix, ()):
                fresh[name] = prefix, entry
            else:
                manifests.record(name, ABSENT)
        found = smallest_first(self.root, fresh.keys() | (now.versions.keys() & again))
        for name in fresh.keys() - {name for name, _ in found}:
            manifests.record(name, ABSENT)
        fits = self._room_for_present(found)
        for name, status in found:
            manifests.record(name, ABSENT)  # so that its old size does not count against it
            manifests.record(name, self._keep(name, status, fits, linking))
            if status.st_ctime_ns >= recent and name in fresh:  # it could change again within the same tick
                prefix, entry = fresh[name]
                folders[prefix] = folders[prefix] | {entry: 0}
        now.folders = folders
        return now.versions

    def _room_for_present(self, found: list[tuple[str, os.stat_result]]) -> Fits:
        """As `room_for`, for files that nothing threatens yet. They leave room for those that are being replaced."""
        if not found:
            return nothing_fits
        fits = self.room_for(sum(status.st_size for name, status in found if name not in self.uncopied), reserves=2)
        return lambda size: within_present_share(self._manifests.copied_bytes, size) and fits(size)

    def _without_their_copies(self) -> list[str]:
        """Return the paths whose copies are gone: another process may have pruned, or a person cleared the folder."""
        if not self._lock.copies_in_doubt:
            return []
        self._lock.copies_in_doubt = False
        return self._manifests.find_lost_copies()

    def _keep(self, name: str, status: os.stat_result, fits: Fits, linking: bool) -> Version:
        """Return the version of what stands at a path, and copy it if it fits, or else link to it."""
        path = path_of(self.root, name)
        extended = attributes.read(path)
        if stat.S_ISDIR(status.st_mode):
            return version_of(status, "" if os.access(path, os.R_OK | os.X_OK) else UNKEPT, extended)
        try:
            if stat.S_ISLNK(status.st_mode):
                return version_of(status, self.copies.put(os.fsencode(os.readlink(path))))
            if fits(status.st_size):
                descriptor = open_unfollowed(path)
                try:
                    return version_of(status, self.copies.copy(descriptor, status.st_size), extended)
                finally:
                    os.close(descriptor)
        except OSError:
            if not os.path.lexists(path):
                return ABSENT
        linked = linking and self._may_link(status) and self.copies.link(path, status.st_ino)
        return version_of(status, f"{LINKED if linked else UNKEPT}{status.st_ino}", extended)

    def _may_link(self, status: os.stat_result) -> bool:
        if status.st_size > PIECE and reserve.room(self.state) <= 0:  # or deleting it would free nothing
            return False
        has_inodes = reserve.spare_inodes(self.state, 1 / 2) > 0  # on tmpfs, a link takes one
        return has_inodes and stat.S_ISREG(status.st_mode)


def folder_of(root: Path, state: Path) -> Path:
    """Return where the snapshots of a workspace lie in the state folder."""
    return state / "snapshots" / key_of(root)


def of(workspace: Workspace) -> Snapshots:
    """Return the snapshots of a workspace. The sessions of a process share one object for it."""
    return _shared(workspace.root, workspace.state)


@functools.lru_cache(maxsize=32)
def _shared(root: Path, state: Path) -> Snapshots:
    return Snapshots(root, folder_of(root, state), state)
