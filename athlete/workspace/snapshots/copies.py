"""Keeps the content of files, so that a version can come back: as a copy, or else through a hard link."""

import contextlib
import hashlib
import math
import os
import stat
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path

from msgspec import structs

from athlete.workspace.paths import replacing
from athlete.workspace.snapshots import attributes
from athlete.workspace.snapshots.versions import (
    ABSENT,
    GROUP,
    LINKED,
    UNKEPT,
    USER,
    Edit,
    Facts,
    Version,
    facts,
    is_inline,
    is_linked,
)

PIECE = 1 << 20  # bytes; a longer file is copied in pieces, so that appending to it costs only the new ones
LIST, PART = ".list", ".piece"  # endings of a longer file's list of pieces, and of each piece
TIMES = ".times"  # ending of the file that lists the times which a linked file had with one and the same content
HELD = ".held"  # ending of the empty file which says that an undo needs a link

Keeps = Callable[[float, int, int], bool]
"""Whether to keep an earlier version, given when it was last used and the bytes in copies and links kept with it."""


def digest_of(data: bytes) -> str:
    """Return the name under which these bytes are stored."""
    return hashlib.sha256(data).hexdigest()[:32]


def open_unfollowed(path: str) -> int:
    """Open a file for reading, unless it has become a link. One that has become a pipe does not block."""
    return os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)


class Copies:
    """The kept content of one workspace. Copies are named by their digests, and hard links by their inodes."""

    def __init__(self, folder: Path) -> None:
        self.files, self.links = folder / "files", folder / "links"
        self.written = 0
        """The bytes that were added since its owner last counted them."""

    def put(self, data: bytes, name: str = "") -> str:
        """Store bytes under a name, by default their digest, and return that name."""
        name = name or digest_of(data)
        # In place, since renaming a draft would double the cost. Whoever else writes here writes the same bytes.
        with open(os.open(f"{self.files}/{name}", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
            if (size := os.fstat(file.fileno()).st_size) == len(data):
                os.utime(file.fileno())
            else:  # it is new, or torn
                file.write(data)
                if size > len(data):
                    file.truncate()
                self.written += len(data)
        return name

    def get(self, digest: str, ending: str = "") -> bytes | None:
        """Return what was put, if it is still here and whole. Copies are not synced, so a power cut can tear one."""
        with contextlib.suppress(OSError), open(f"{self.files}/{digest}{ending}", "rb") as file:
            if digest_of(data := file.read()) == digest:
                return data
        return None

    def copy(self, descriptor: int, size: int, name: str = "") -> str:
        """Copy the first `size` bytes of an open file. Returns `name`, or without one the digest of those bytes."""
        if size <= PIECE and not name:
            return self.put(os.pread(descriptor, size, 0))
        whole = hashlib.sha256()
        pieces = []
        for start in range(0, size, PIECE):
            whole.update(data := os.pread(descriptor, min(PIECE, size - start), start))
            pieces.append(digest_of(data))
            self.put(data, pieces[-1] + PART)
        name = name or whole.hexdigest()[:32]
        self.put(" ".join([str(size), *pieces]).encode(), name + LIST)
        return name

    def link(self, path: str, inode: int) -> bool:
        """Give a file a second name here, which keeps it if it is deleted or replaced. False if that cannot be done."""
        with contextlib.suppress(OSError):
            with contextlib.suppress(FileExistsError):
                os.link(path, f"{self.links}/{inode}", follow_symlinks=False)
            return os.path.samestat(os.lstat(path), os.lstat(f"{self.links}/{inode}"))
        return False

    def link_of(self, version: Version) -> str | None:
        """The path of the hard link that has this version's content, unless the file was written to since."""
        known = facts(version)
        with contextlib.suppress(OSError):
            if known.inode:
                now = os.lstat(link := f"{self.links}/{known.inode}")
                if now.st_size == known.size and known.modified in _times(link, now.st_mtime_ns):
                    return link
        return None

    def hold_link(self, version: Version) -> None:
        """Mark the link of a file that was deleted or replaced, so that it stays even if the file has further names."""
        with contextlib.suppress(OSError):
            if link := self.link_of(version):
                Path(link + HELD).touch()

    def drop_links(self, inodes: Collection[str]) -> None:
        """Remove the links to these files, but for those that are held."""
        present = set(os.listdir(self.links))
        for inode in present.intersection(inodes):
            if inode + HELD not in present:
                (self.links / inode).unlink()

    def has_late_copy(self, version: Version) -> bool:
        """Whether a linked file was copied after all, when something opened it for writing."""
        return bool(self._listed(name_of(facts(version))))

    def note_new_time(self, link: str, old: int, new: int) -> None:
        """Record that a linked file's time has changed and its content has not."""
        Path(link + TIMES).write_text(" ".join(map(str, {*_times(link, old), new})))

    def pieces(self, version: Version) -> Iterator[bytes]:
        """Yield a version's content. Raises FileNotFoundError, perhaps midway, if it is not all here."""
        known = facts(version)
        if is_inline(version):
            yield f"{known.inline_text}\n".encode()
        elif (data := self.get(known.content)) is not None:
            yield data
        elif listed := self._listed(name_of(known)):
            for digest in listed:
                if (data := self.get(digest, PART)) is None:
                    raise FileNotFoundError("a piece of the copy is gone")
                yield data
        elif link := self.link_of(version):
            with open(open_unfollowed(link), "rb") as file:
                yield from iter(lambda: file.read(PIECE), b"")
        else:
            raise FileNotFoundError("there is no copy")

    def read(self, version: Version) -> bytes | None:
        """A file's whole content, or None if it is not here."""
        try:
            return b"".join(self.pieces(version)) if version else None
        except OSError:
            return None

    def holds(self, version: Version) -> bool:
        """Whether a version can be restored."""
        if version == ABSENT or stat.S_ISDIR(facts(version).mode) or self.link_of(version):
            return True
        try:
            for _ in self.pieces(version):
                pass
        except OSError:
            return False
        return True

    def as_kept(self, edit: Edit) -> Edit:
        """Return an edit, marked as having no copy if the file that its link kept has been written into."""
        if not is_linked(edit.before):
            return edit
        kept = self.link_of(edit.before) or self.has_late_copy(edit.before)
        return edit if kept else structs.replace(edit, before=edit.before.replace(LINKED, UNKEPT))

    def restore(self, version: Version, path: Path) -> None:
        """Put a version of a file or link at a path, whole or not at all. An absent version removes what is there."""
        if Path(os.path.realpath(path.parent)) != path.parent:
            raise NotADirectoryError(f"a link stands where the folder of {path.name} was")
        if version == ABSENT:
            path.unlink(missing_ok=True)
            return
        if path.is_dir() and not path.is_symlink():
            path.rmdir()
        known = facts(version)
        link = self.link_of(version)
        with replacing(path, keep_mode=False) as draft:
            if stat.S_ISLNK(known.mode):
                draft.symlink_to(os.fsdecode(b"".join(self.pieces(version))))
            elif link and _linked(link, draft):
                modified = os.lstat(link).st_mtime_ns
                if known.modified and known.modified != modified:
                    self.note_new_time(link, modified, known.modified)
            else:
                with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
                    file.writelines(self.pieces(version))
        set_attributes(str(path), version)

    def share(self, other: "Copies", version: Version) -> None:
        """Link to another workspace's copy where that can be done, which spares making one."""
        name = facts(version).content
        for each in [name, name + LIST, *(digest + PART for digest in other._listed(name))]:
            _linked(f"{other.files}/{each}", self.files / each)

    def refresh(self, version: Version) -> None:
        """Count a copy's age from now on."""
        name = name_of(facts(version))
        for ending in ("", LIST):
            with contextlib.suppress(OSError):
                os.utime(f"{self.files}/{name}{ending}")
                return

    def checker(self) -> Callable[[Version], bool]:
        """Look at the folder once, and return a quick test of whether a version's copy is there at its full size."""
        sizes = {entry.name: status.st_size for entry, status in _entries(self.files)}

        def is_there(version: Version) -> bool:
            known = facts(version)
            if not known.content or known.uncopied:
                return True
            if known.content + LIST in sizes:
                return sum(sizes.get(each + PART, 0) for each in self._listed(known.content)) == known.size
            return sizes.get(known.content) == known.size

        return is_there

    def size(self) -> int:
        """The bytes of all copies."""
        return sum(status.st_size for _, status in _entries(self.files))

    def linked_size(self) -> int:
        """The bytes of the deleted files that only a link keeps."""
        return sum(status.st_size for _, status in _entries(self.links) if status.st_nlink == 1)

    def prune(self, needed: Collection[str], keeps: Keeps) -> None:
        """Drop each copy and link that is not among the `needed` names, unless `keeps` says otherwise.

        That is asked about the copies and then about the links, each with the newest first.
        """
        found = {entry.name: status for entry, status in _entries(self.files)}
        wholes = [name for name in found if not name.endswith(PART)]
        wholes.sort(key=lambda name: (name.removesuffix(LIST) not in needed, -found[name].st_mtime))
        kept: set[str] = set()
        total = 0
        for name in wholes:
            listed = self._listed(name.removesuffix(LIST)) if name.endswith(LIST) else []
            further = {each for each in (name, *(digest + PART for digest in listed)) if each in found} - kept
            size = sum(found[each].st_size for each in further)
            if name.removesuffix(LIST) in needed or keeps(found[name].st_mtime, total + size, 0):
                kept |= further
                total += size
        for name in found.keys() - kept:
            (self.files / name).unlink(missing_ok=True)
        linked = 0
        # A link's change time is when the file was deleted.
        for entry, status in sorted(_entries(self.links), key=lambda each: -each[1].st_ctime):
            size = status.st_size if status.st_nlink == 1 else 0
            if entry.name.partition(".")[0] in needed or keeps(status.st_ctime, total, linked + size):
                linked += size
            else:
                os.unlink(entry.path)

    def _listed(self, name: str) -> list[str]:
        """The digests of a long file's pieces. Empty if the list is gone or torn."""
        with contextlib.suppress(OSError, ValueError):
            size, *digests = (self.files / f"{name}{LIST}").read_text().split()
            if len(digests) == math.ceil(int(size) / PIECE):
                return digests
        return []


def name_of(known: Facts) -> str:
    """The name under which a version's copy is stored, if there is one."""
    return f"{known.inode}-{known.modified}-{known.size}" if known.by_inode else known.content


def names_of(versions: Iterable[Version]) -> set[str]:
    """The names of the copies and links that these versions need."""
    known = [facts(version) for version in versions if version]
    return {*map(name_of, known), *(each.inode for each in known if each.by_inode)}


def set_attributes(path: str, version: Version) -> None:
    """Give what stands at a path the owner, extended attributes, mode and time of a version."""
    known = facts(version)
    with contextlib.suppress(PermissionError):  # only root can give a file away
        if known.owner or os.lstat(path).st_uid != USER:
            os.chown(path, *known.owner or (USER, GROUP), follow_symlinks=False)
    if known.modified is not None:  # a version of 0.1.0 tells nothing of them
        attributes.restore(path, known.attributes)
    if known.mode and not stat.S_ISLNK(known.mode):
        os.chmod(path, stat.S_IMODE(known.mode))
    if known.modified is not None:
        os.utime(path, ns=(time.time_ns(), known.modified), follow_symlinks=False)


def _times(link: str, modified: int) -> set[int]:
    """All times that a linked file has had with the content that it had at this one."""
    with contextlib.suppress(OSError, ValueError):
        if modified in (noted := set(map(int, Path(link + TIMES).read_text().split()))):
            return noted
    return {modified}


def _linked(source: str, target: Path) -> bool:
    with contextlib.suppress(OSError):
        os.link(source, target, follow_symlinks=False)
        return True
    return False


def _entries(folder: Path) -> Iterator[tuple[os.DirEntry[str], os.stat_result]]:
    with contextlib.suppress(FileNotFoundError), os.scandir(folder) as entries:
        for entry in entries:
            with contextlib.suppress(FileNotFoundError):
                yield entry, entry.stat(follow_symlinks=False)
