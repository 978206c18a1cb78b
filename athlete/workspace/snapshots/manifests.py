"""Manifests, which list the version of every path, and snapshots, which are stored as differences from one."""

import contextlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec import Struct

from athlete.workspace.paths import save
from athlete.workspace.snapshots.copies import Copies, names_of
from athlete.workspace.snapshots.survey import Stamps
from athlete.workspace.snapshots.versions import ABSENT, Version, facts, real_name, stored_name

KEPT = 30 * 86_400  # seconds for which a version can be restored after it was replaced
REBASE_AFTER = 500  # differences from the stored manifest


class Manifest(Struct):
    """The stamp and the version of every path of a workspace."""

    folders: dict[str, Stamps] = {}
    versions: dict[str, Version] = {}


class Stored(Struct, frozen=True):
    """A snapshot on disk: a manifest's name, and how the workspace differed from it. With none, just these paths."""

    manifest: str
    differences: dict[str, Version]


@dataclass(frozen=True)
class Snapshot:
    """What stood in a workspace, or at some of its paths, at one moment."""

    name: str
    """What it can be loaded by, also after a restart."""
    stored: Stored
    base: dict[str, Version]
    """The versions in the manifest that `stored` names."""

    def get(self, path: str) -> Version:
        return self.stored.differences.get(path, self.base.get(path, ABSENT))


class Manifests:
    """Holds a workspace's present manifest in memory, and the stored one that it began as, which is called the base."""

    def __init__(self, folder: Path, copies: Copies) -> None:
        self.folder = folder
        self.copies = copies
        self.base = ""
        """The name of the stored manifest. Empty if a new one has to be stored."""
        self.uncopied: dict[str, Version] = {}
        """The present files that have no copy."""
        self._present: Manifest | None = None
        self._base_versions: dict[str, Version] = {}
        self._touched: set[str] = set()  # all that may differ from the base
        self._copied_bytes = 0

    @property
    def present(self) -> Manifest:
        """The workspace as it was last seen."""
        return self._present or self._load_base()

    @property
    def copied_bytes(self) -> int:
        """The size of the present files that have a copy."""
        if not self._present:
            self._load_base()
        return self._copied_bytes

    def record(self, name: str, version: Version) -> None:
        """Put a path's version into the present manifest."""
        versions = self.present.versions
        is_file = not name.endswith("/")
        old = versions.pop(name, ABSENT)
        if name in self.uncopied:
            del self.uncopied[name]
        elif old and is_file:
            self._copied_bytes -= facts(old).size
        if version:
            versions[name] = version
            known = facts(version)
            if known.uncopied:
                self.uncopied[name] = version
            elif is_file:
                self._copied_bytes += known.size
        self._touched.add(name)

    def snapshot(self) -> Snapshot:
        """Store the present manifest as a snapshot."""
        differences = self._differences(self._base_versions, self._touched)
        if not self.base or len(differences) > REBASE_AFTER:
            self._rebase()
            differences = {}
        return self._store(Stored(self.base, differences), self._base_versions)

    def snapshot_of(self, versions: dict[str, Version]) -> Snapshot:
        """Store a snapshot of just these paths."""
        return self._store(Stored("", versions), {})

    def load(self, name: str) -> Snapshot | None:
        """Return a snapshot that was stored earlier, unless it or its manifest has been removed."""
        if not (data := self.copies.get(name)):
            return None
        stored = msgspec.msgpack.decode(data, type=Stored)
        if not stored.manifest:
            return Snapshot(name, stored, {})
        if stored.manifest == self.base:
            return Snapshot(name, stored, self._base_versions)
        manifest = self._read(stored.manifest)
        return Snapshot(name, stored, manifest.versions) if manifest else None

    def paths_to_compare(self, then: Snapshot) -> set[str]:
        """Return the paths at which the present manifest may differ from a snapshot of the whole workspace."""
        same_base = then.base is self._base_versions
        among = self._touched if same_base else then.base.keys() | self.present.versions.keys()
        return self._differences(then.base, among).keys() | then.stored.differences.keys()

    def needed_by(self, snapshots: Iterable[str]) -> set[str]:
        """Return the names of all copies that it takes to go back to these snapshots."""
        needed: set[str] = set()
        for each in filter(None, map(self.load, set(snapshots))):
            needed |= {each.name, each.stored.manifest}
            needed |= names_of((each.base | each.stored.differences).values())
        return needed

    def needed_now(self) -> set[str]:
        """Return the names of the copies of the present files. Some may be missed: then they are made again."""
        return {*names_of(self.present.versions.values()), self.base}

    def find_lost_copies(self) -> list[str]:
        """Return the present paths whose copies are gone. If the base is gone too, the next snapshot stores one."""
        is_there = self.copies.checker()
        if not (self.copies.get(self.base) and (self.folder / "manifest").exists()):
            self.base = ""
        return [name for name, version in self.present.versions.items() if not is_there(version)]

    def _load_base(self) -> Manifest:
        with contextlib.suppress(FileNotFoundError):
            self.base = (self.folder / "manifest").read_text()
        stored = self._read(self.base) or Manifest()
        self._present = Manifest(_renamed(stored.folders, real_name))
        self._base_versions = stored.versions
        for name, version in stored.versions.items():
            self.record(name, version)
        self._touched.clear()
        return self._present

    def _rebase(self) -> None:
        now = self.present
        base = self.copies.put(msgspec.msgpack.encode(Manifest(_renamed(now.folders, stored_name), now.versions)))
        save(self.folder / "manifest", base.encode())
        self.base = base
        self._base_versions = dict(now.versions)
        self._touched.clear()

    def _differences(self, old: dict[str, Version], among: Iterable[str]) -> dict[str, Version]:
        new = self.present.versions
        return {name: new.get(name, ABSENT) for name in among if old.get(name) != new.get(name)}

    def _read(self, name: str) -> Manifest | None:
        stored = self.copies.get(name) if name else None
        return msgspec.msgpack.decode(stored, type=Manifest) if stored else None

    def _store(self, stored: Stored, base: dict[str, Version]) -> Snapshot:
        return Snapshot(self.copies.put(msgspec.msgpack.encode(stored)), stored, base)


def _renamed(folders: dict[str, Stamps], rename: Callable[[str], str]) -> dict[str, Stamps]:
    renamed = {}
    for prefix, stamps in folders.items():
        renamed[rename(prefix)] = {rename(entry): stamp for entry, stamp in stamps.items()}
    return renamed
