"""Counts the room that one workspace's copies take, and decides whether another file may be copied."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from athlete.store import reserve
from athlete.workspace.snapshots.copies import PIECE, Copies

MOST_COPIED = 4 << 30  # bytes of copies for one workspace
PRESENT_SHARE = 1 / 4  # of that, for the files as they are now; small ones may take half as much again
LARGE_SHARE = 7 / 8  # of that, past which only small files are copied
BLOCK = 4096  # bytes that even the smallest copy takes

Fits = Callable[[int], bool]
"""A test of whether one more file of this size may be copied."""


def nothing_fits(size: int) -> bool:
    return False


def within_present_share(copied: int, size: int) -> bool:
    """Whether a file of this size may be copied ahead of need, when `copied` bytes of present files have been."""
    share = MOST_COPIED * PRESENT_SHARE
    return copied + size <= (share if size > PIECE else share * 3 / 2)


class Quota:
    """The limit on one workspace's copies. Their total size is kept in a tally file, which spares looking at each."""

    def __init__(self, folder: Path, state: Path, copies: Copies) -> None:
        self._tally = folder / "size"
        self._state = state
        self._copies = copies

    def used(self) -> int:
        """Return the bytes of all copies."""
        try:
            return int(self._tally.read_text()) + self._copies.written
        except (FileNotFoundError, ValueError):
            return self.recount()

    def recount(self) -> int:
        """Add up the copies on disk, put the sum in the tally and return it."""
        size = self._copies.size()
        self._write_tally(size)
        return size

    def save_tally(self) -> None:
        """Add to the tally what has been copied since it was last written."""
        if self._copies.written:
            self._write_tally(self.used())

    def room_to_free(self, wanted: int) -> int:
        """Return how much room pruning should leave before `wanted` bytes are copied, or 0 if there is enough."""
        wanted = min(wanted, int(MOST_COPIED * PRESENT_SHARE))
        if wanted and self.used() + wanted > MOST_COPIED * LARGE_SHARE:
            return int(MOST_COPIED * (1 - LARGE_SHARE)) + wanted
        return 0

    def fits(self, reserves: float) -> Fits:
        """Return a test of whether a file keeps the copies within their limit, and leaves so many disk reserves."""
        on_disk = reserve.room(self._state, reserves)
        most_files = reserve.spare_inodes(self._state, reserves)
        allowed = MOST_COPIED - self.used()
        written_before = self._copies.written
        files = 0

        def fits(size: int) -> bool:
            nonlocal files
            if not size:  # all empty files share one copy
                return True
            used = self._copies.written - written_before + size
            limit = allowed - MOST_COPIED * (1 - LARGE_SHARE) if size > PIECE else allowed
            files += 1
            has_room = used + files * BLOCK <= on_disk and files <= most_files
            return has_room and size <= MOST_COPIED * PRESENT_SHARE and used <= limit

        return fits

    def _write_tally(self, size: int) -> None:
        with contextlib.suppress(OSError), open(os.open(self._tally, os.O_WRONLY | os.O_CREAT), "wb") as tally:
            tally.write(b"%020d" % size)
        self._copies.written = 0
