"""The lock on one workspace's snapshots, which holds among threads and among processes."""

import contextlib
import fcntl
import os
import threading
from collections.abc import Iterator
from pathlib import Path

from athlete.workspace.paths import ensure_folder
from athlete.workspace.snapshots.copies import Copies
from athlete.workspace.snapshots.quota import Quota


class Lock:
    """Lets one thread of one process work on the snapshots, and notices if another process has changed the copies."""

    def __init__(self, folder: Path, copies: Copies, quota: Quota) -> None:
        self._file = folder / "lock"
        self._copies = copies
        self._quota = quota
        self._held = False
        self._changed_at: int | None = None  # when the copies last changed, as far as this object knows
        self.among_threads = threading.RLock()
        """The half of the lock that is enough for reading."""
        self.copies_in_doubt = True
        """Copies may have been removed. Whoever checks them resets this."""

    @contextlib.contextmanager
    def hold(self) -> Iterator[None]:
        """Wait for the lock and hold it. The thread that has it can enter again."""
        with self.among_threads:
            if self._held:
                yield
                return
            for folder in (self._copies.files, self._copies.links):
                ensure_folder(folder, 0o700)
            with open(self._file, "ab", buffering=0) as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                self._held = True
                if os.stat(self._copies.files).st_ctime_ns != self._changed_at:
                    self.copies_in_doubt = True
                try:
                    yield
                finally:
                    self._held = False
                    with contextlib.suppress(OSError):
                        self._changed_at = os.stat(self._copies.files).st_ctime_ns
                        self._quota.save_tally()
