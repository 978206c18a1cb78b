"""Copies of files, kept by their content, in a folder of Athlete's own."""

import contextlib
import hashlib
import io
import os
import stat
import time
from collections.abc import Collection
from pathlib import Path

from athlete.workspace.paths import replacing

Version = str
"""A file as it once was: its mode and the digest of its bytes, as in `100644:9f86…`, or one of the next two."""
ABSENT = ""
UNKEPT = "?"
"""Starts the version of a file of which there is no copy. The rest only tells it from other versions."""

LARGEST_FILE = 100 << 20
LARGEST_FOLDER = 4 << 30
KEPT_DAYS = 30


def unkept(status: os.stat_result) -> Version:
    return f"{UNKEPT}{status.st_mtime_ns}:{status.st_size}"


class Versions:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    def keep(self, path: Path | str) -> Version:
        """The version of a file or link as it is now, with a copy unless it is too large or cannot be read."""
        try:
            status = os.lstat(path)
        except (FileNotFoundError, NotADirectoryError):
            return ABSENT
        if stat.S_ISDIR(status.st_mode):
            return ABSENT
        with contextlib.suppress(PermissionError, FileNotFoundError):
            if stat.S_ISLNK(status.st_mode):
                return f"{stat.S_IFLNK:o}:{self.put(os.fsencode(os.readlink(path)))}"
            if stat.S_ISREG(status.st_mode) and status.st_size <= LARGEST_FILE:
                with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb", buffering=0) as file:
                    return f"{status.st_mode:o}:{self.put(file.readall())}"
        return unkept(status)

    def put(self, data: bytes) -> str:
        name = hashlib.sha256(data).hexdigest()[:32]
        # In place, since renaming a draft would double the cost. Whoever else writes here writes the same bytes.
        with open(
            os.open(f"{self.folder}/{name}", os.O_WRONLY | os.O_CREAT, 0o666), "wb", io.DEFAULT_BUFFER_SIZE
        ) as file:
            if (size := os.fstat(file.fileno()).st_size) == len(data):
                os.utime(file.fileno())
            else:  # it is new, or torn
                file.write(data)
                if size > len(data):
                    file.truncate()
        return name

    def share(self, other: "Versions", version: Version) -> None:
        """Link to another folder's copy where that can be done, which spares making one."""
        name = version.rpartition(":")[2]
        with contextlib.suppress(OSError):
            os.link(f"{other.folder}/{name}", f"{self.folder}/{name}")

    def get(self, version: Version) -> bytes | None:
        """The bytes, if they are still here and whole. Copies are not synced, so a power cut can tear one."""
        name = version.rpartition(":")[2]
        with contextlib.suppress(OSError):
            if hashlib.sha256(data := (self.folder / name).read_bytes()).hexdigest()[:32] == name:
                return data
        return None

    def refresh(self, version: Version) -> None:
        with contextlib.suppress(OSError):
            os.utime(f"{self.folder}/{version.rpartition(':')[2]}")

    def restore(self, version: Version, path: Path) -> None:
        if Path(os.path.realpath(path.parent)) != path.parent:
            raise NotADirectoryError(f"a link stands where the folder of {path.name} was")
        if version == ABSENT:
            return path.unlink(missing_ok=True)
        if (data := self.get(version)) is None:
            raise FileNotFoundError(f"there is no copy of {path.name}")
        if path.is_dir() and not path.is_symlink():
            path.rmdir()
        if stat.S_ISLNK(mode := int(version.partition(":")[0], 8)):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
            return path.symlink_to(os.fsdecode(data))
        with replacing(path) as draft:
            draft.write_bytes(data)
        return path.chmod(stat.S_IMODE(mode))

    def prune(self, current: Collection[str]) -> None:
        """Drop copies that are too old, and then the oldest while there are too many, but none that is current."""
        with os.scandir(self.folder) as entries:
            spare = sorted(
                (each.stat().st_mtime, each.stat().st_size, each.path) for each in entries if each.name not in current
            )
        excess = sum(size for _, size, _ in spare) - LARGEST_FOLDER
        for at, size, path in spare:
            if excess > 0 or at < time.time() - KEPT_DAYS * 86_400:
                excess -= size
                Path(path).unlink(missing_ok=True)
