"""Guards the files that only a hard link keeps. Writing into such a file would change the kept content too.

Linux makes whoever opens a leased file for writing wait, for 45 s by default. In that time the file is copied.
"""

import contextlib
import fcntl
import os
import re
import resource
import signal
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from athlete.workspace.snapshots.copies import name_of, open_unfollowed
from athlete.workspace.snapshots.store import Snapshots
from athlete.workspace.snapshots.versions import Version, facts, unkept

PATIENCE = 30  # seconds for which a writer is kept waiting for a copy
SPARE_FILES = 2000  # descriptors that are left for everything else
WRITER = re.compile(r"-> +LEASE +BREAKER +WRITE +([1-9]\d*)")  # in /proc/locks, a process that waits


class Leases:
    """Holds a lease on each linked file during one call, and copies a file when something opens it for writing."""

    def __init__(self, store: Snapshots, uncopied: Mapping[str, Version]) -> None:
        self._store = store
        self._held: dict[int, tuple[str, Version]] = {}
        self._opened: dict[str, tuple[Version, int]] = {}
        self._waiting: tuple[str, float] | None = None
        self._ending = threading.Event()
        self._admitted = threading.Event()
        self.copied: list[str] = []
        most = _most_files() - SPARE_FILES if uncopied else 0
        self.exposed = [name for name, version in uncopied.items() if not self._take(name, version, most)]
        """The files that nothing keeps."""
        self._guard = threading.Thread(target=self._watch, name="leases", daemon=True)
        if self._held:
            self._guard.start()

    @property
    def files(self) -> dict[str, Version]:
        """The files that are leased now, with their versions."""
        return dict(list(self._held.values()))

    def too_large(self) -> list[str]:
        """The leased files that could not be copied now."""
        if not self._held:
            return []
        with self._store.turn():
            fits = self._store.room_for(0)
        return [name for name, version in self.files.items() if not fits(facts(version).size)]

    @property
    def refused(self) -> str:
        """The file, if any, whose writer has to be ended, because it cannot be copied in time or at all."""
        if not (waiting := self._waiting):  # read once, as the other thread changes it
            return ""
        name, deadline = waiting
        return name if time.monotonic() >= deadline else ""

    def only_others_wait(self, pid: int) -> bool:
        """Whether the writers that wait are known, and none of them is this process or a descendant of it."""
        import psutil

        with contextlib.suppress(OSError, psutil.Error):
            writers = set(map(int, WRITER.findall(Path("/proc/locks").read_text())))
            family = {pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))}
            return bool(writers) and writers.isdisjoint(family)
        return False

    def admit(self) -> None:
        """Let the writer of the `refused` file go on without a copy."""
        self._waiting = None
        self._admitted.set()

    def release(self) -> None:
        """Give up all leases, and record which links still have the content that they had."""
        self._ending.set()
        self._admitted.set()
        if self._guard.is_alive():
            self._guard.join()
        copies = self._store.copies
        for descriptor, (_, version) in self._held.items():
            with contextlib.suppress(OSError):
                known = facts(version)
                now = os.fstat(descriptor).st_mtime_ns
                if known.modified is not None and now != known.modified:  # nobody has written to it
                    copies.note_new_time(f"{copies.links}/{known.inode}", known.modified, now)
            os.close(descriptor)
        self._held.clear()
        for link, (version, changed) in self._opened.items():
            with contextlib.suppress(OSError):  # a writer that kept the time and the size would go unseen
                status = os.lstat(link)
                if copies.link_of(version) and status.st_ctime_ns != changed:
                    os.utime(link, ns=(status.st_atime_ns, status.st_mtime_ns + 1))
        self._opened.clear()

    def _take(self, name: str, version: Version, most: int) -> bool:
        """Lease a file, unless that takes a descriptor above `most`. Returns whether its content is now safe."""
        if unkept(version) or not hasattr(fcntl, "F_SETLEASE") or not (link := self._store.copies.link_of(version)):
            return False
        if self._store.copies.has_late_copy(version):
            self._opened[link] = version, os.lstat(link).st_ctime_ns
            return True
        try:
            descriptor = open_unfollowed(link)
        except OSError:
            return False
        with contextlib.suppress(OSError):  # it is another user's, or open for writing already
            if descriptor < most:
                fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)  # the usual signal would end this process
                fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
                self._held[descriptor] = name, version
                return True
        os.close(descriptor)
        return False

    def _watch(self) -> None:
        ending = False
        while not ending:  # with one last look, for a writer that gave up at once
            ending = self._ending.wait(0.005 + len(self._held) / 100_000)
            wanted = [each for each in list(self._held) if fcntl.fcntl(each, fcntl.F_GETLEASE) != fcntl.F_RDLCK]
            deadline = time.monotonic() + PATIENCE
            for descriptor in wanted:
                name, _ = self._held[descriptor]
                self._waiting = name, deadline
                if self._copy(descriptor):
                    self.copied.append(name)
                else:
                    self._waiting = name, 0
                    self._admitted.wait()
                    self._admitted.clear()
                    if self._ending.is_set():
                        return
                self._waiting = None
                del self._held[descriptor]
                os.close(descriptor)

    def _copy(self, descriptor: int) -> bool:
        _, version = self._held[descriptor]
        known = facts(version)
        store = self._store
        with contextlib.suppress(OSError), store.turn():
            fits = store.room_for(known.size)
            if fits(known.size):
                store.copies.copy(descriptor, known.size, name_of(known))
                self._opened[f"{store.copies.links}/{known.inode}"] = version, os.fstat(descriptor).st_ctime_ns
                return True
        return False


def _most_files() -> int:
    """Raise the limit on open files as far as it goes, since each lease takes one, and return it."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 1 << 18)), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]
