"""The room on the state folder's disk that is kept for the store, so that a full disk stops no conversation.

Commands and copies have to leave the reserve free. Since a command can fill a disk between two looks, and so can any
other program, a part of the reserve is a file of ballast, which is cut shorter when the store finds no room.
"""

import contextlib
import errno
import math
import os
from pathlib import Path

from athlete.settings.language import say

MOST, SHARE = 256 << 20, 1 / 10  # the reserve: so many bytes, or this share of a small disk
MOST_INODES = 20_000
BALLAST, SLICE = 4 << 20, 128 << 10  # bytes; it is given up in slices, since a command can take what is freed


def measure(state: Path) -> tuple[int, int]:
    """Return the free bytes of the disk, and the size of its reserve. Inodes that run short count as bytes."""
    disk = os.statvfs(state)
    if not disk.f_blocks:  # some network and FUSE file systems tell no size
        return 1 << 62, MOST
    free = disk.f_bavail * disk.f_frsize
    if worth := _inode_worth(disk):
        free = min(free, disk.f_favail * worth)
    return free, _reserve(disk)


def inode_worth(state: Path) -> int:
    """Return the bytes that each file counts as while the disk is short of inodes, and otherwise 0."""
    return _inode_worth(os.statvfs(state))


def spare_inodes(state: Path, reserves: float) -> float:
    """Return how many more files can be made, leaving so many times the inodes of the reserve."""
    disk = os.statvfs(state)
    return disk.f_favail - _reserved_inodes(disk) * reserves if disk.f_files else math.inf


def _reserved_inodes(disk: os.statvfs_result) -> int:
    return min(MOST_INODES, int(disk.f_files * SHARE))


def _inode_worth(disk: os.statvfs_result) -> int:
    reserved = _reserved_inodes(disk)
    return _reserve(disk) // reserved if disk.f_favail < 3 * reserved else 0


def _reserve(disk: os.statvfs_result) -> int:
    return min(MOST, int(disk.f_blocks * disk.f_frsize * SHARE))


def room(state: Path, reserves: float = 1) -> int:
    """Return the bytes that are free beyond so many times the reserve. Negative if less is free."""
    free, reserve = measure(state)
    return free - int(reserve * reserves)


def require(state: Path, size: int) -> None:
    """Raise OSError unless a file of this size leaves half of the reserve."""
    if size > max(room(state, 1 / 2), SLICE):
        raise OSError(errno.ENOSPC, say("disk_full"))


def take_on_ballast(state: Path) -> None:
    """Bring the ballast to its full size, if there is room."""
    free, reserve = measure(state)
    with contextlib.suppress(OSError), open(os.open(state / "ballast", os.O_WRONLY | os.O_CREAT, 0o600), "ab") as file:
        if 0 < (missing := min(BALLAST, reserve // 2) - file.tell()) < free - reserve // 2:
            if hasattr(os, "posix_fallocate"):
                os.posix_fallocate(file.fileno(), file.tell(), missing)
            else:
                file.write(bytes(missing))


def drop_ballast(state: Path, wanted: int = SLICE) -> bool:
    """Give up a slice of the ballast if less than `wanted` bytes are free. False if nothing was given up."""
    with contextlib.suppress(OSError):
        if measure(state)[0] < wanted and (size := (state / "ballast").stat().st_size):
            os.truncate(state / "ballast", max(0, size - SLICE))
            return True
    return False
