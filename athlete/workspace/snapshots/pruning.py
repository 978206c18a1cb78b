"""Drops the copies of earlier versions: by age, for room, or because no undo needs them."""

import contextlib
from collections.abc import Callable, Collection
from pathlib import Path

from athlete.store import reserve
from athlete.workspace.paths import save
from athlete.workspace.snapshots import quota, running
from athlete.workspace.snapshots.copies import PIECE, Keeps, names_of
from athlete.workspace.snapshots.lock import Lock
from athlete.workspace.snapshots.manifests import KEPT, Manifests
from athlete.workspace.snapshots.quota import Quota
from athlete.workspace.snapshots.survey import smallest_first
from athlete.workspace.snapshots.versions import facts

ALWAYS_KEPT = 86_400  # seconds after a version was replaced, in which its copy is not dropped for room


class Pruner:
    """Drops copies of one workspace, but none that an open call or a worktree depends on. The caller holds the lock."""

    def __init__(self, root: Path, state: Path, manifests: Manifests, quota: Quota, lock: Lock) -> None:
        self._root = root
        self._state = state
        self._manifests = manifests
        self._copies = manifests.copies
        self._quota = quota
        self._lock = lock
        self._pinned = manifests.folder / "pinned"

    def pin(self, snapshot: str) -> None:
        """Never drop what this snapshot needs."""
        save(self._pinned, snapshot.encode())

    def drop_old(self, now: float, room: int = 0) -> None:
        """Drop the copies of earlier versions that are too old, then the oldest until there is this much room."""
        most = quota.MOST_COPIED - room

        def keeps(last_used: float, copied: int, _linked: int) -> bool:
            return last_used > now - ALWAYS_KEPT or (last_used > now - KEPT and copied <= most)

        self._drop(self._manifests.needed_now(), keeps)

    def share_disk(self) -> None:
        """Drop the oldest earlier versions, however young, until they take no more of the disk than they leave free."""
        present = self._manifests.copied_bytes
        earlier = self._quota.used() - present + self._copies.linked_size()
        free = reserve.room(self._state)
        if earlier > max(free, PIECE):
            most = present + max((earlier + free) // 2, PIECE // 2)
            self._drop(self._manifests.needed_now(), lambda _, copied, linked: copied + linked <= most)

    def keep_only(self, needed: Collection[str], present: Callable[[str], bool], since: float) -> None:
        """Do the work of `Snapshots.keep_only`."""
        versions = self._manifests.present.versions
        found = smallest_first(self._root, filter(present, versions))
        current = [versions[name] for name, status in found if facts(versions[name]).modified == status.st_mtime_ns]
        kept = {*needed, *names_of(current)}
        if current:
            kept.add(self._manifests.base)
        self._drop(kept, lambda last_used, *_: last_used > since)

    def _drop(self, needed: Collection[str], keeps: Keeps) -> None:
        calls = running.around(self._root, self._state)
        in_use = [call.header.snapshot for call in calls if call.header.root == bytes(self._root)]
        with contextlib.suppress(FileNotFoundError):
            in_use.append(self._pinned.read_text())
        self._copies.prune({*needed, *self._manifests.needed_by(in_use)}, keeps)
        self._quota.recount()
        self._lock.copies_in_doubt = True
