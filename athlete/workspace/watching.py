"""Watches a workspace during one call: keeps what the call could destroy, and finds out what it changed."""

import asyncio
import contextlib
import dataclasses
import functools
import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from athlete.settings.language import say, some
from athlete.store import reserve
from athlete.workspace import disk, refusals, sandbox, snapshots
from athlete.workspace.commands import processes
from athlete.workspace.commands.prewarm import Prewarmer
from athlete.workspace.commands.processes import Ran
from athlete.workspace.paths import Workspace
from athlete.workspace.snapshots import Edit, Snapshot, authors, git, running, summary
from athlete.workspace.snapshots.leases import Leases
from athlete.workspace.snapshots.running import Change, Header, Line
from athlete.workspace.snapshots.versions import ROOT, folders_of, path_of, stored_name, unkept

MOST_MASKS = 64  # paths that are made read-only one by one; for more, their folders are
SHORTEST_PAUSE = 0.02  # seconds between two looks at a command
SETTINGS_FOLDERS = (".athlete/", ".git/hooks/")


@dataclass(frozen=True)
class Permissions:
    """Extra rights that a person has granted to one call."""

    outside: bool = False
    """It runs outside the sandbox."""
    approved: bool = False
    """It may change what is protected."""
    no_undo: bool = False
    """It may destroy files of which no copy can be kept."""


class Watch:
    """Made by `begin`. The call runs inside `async with`, after which `change` says what came of it."""

    def __init__(
        self, workspace: Workspace, owner: str, purpose: str, permissions: Permissions, only: list[str] | None
    ) -> None:
        self.workspace, self.permissions, self.change = workspace, permissions, Change()
        self.ran: Ran | None = None
        """How the call's command ended, if it had one."""
        self.filled_disk = self.needed_a_copy = False
        """Why the command was ended, if it was for one of these."""
        self._store = store = snapshots.of(workspace)
        self._file = running.file_of(workspace, purpose)
        self._meter: disk.Meter | None = None
        reserve.drop_ballast(workspace.state)
        with store.turn():
            if workspace.root.is_relative_to(workspace.state):  # a guest cannot prune, and must not crowd others out
                store.share_disk()
            self.before = store.take(None if only is None else _with_folders(only))
            paths = None if only is None else list(self.before.stored.differences)
            self._header = Header(bytes(workspace.root), owner, self.before.name, paths, time.time())
            self._entry = running.enter(self._file, self._header)
            self._leases = Leases(store, store.uncopied if only is None else {})
        self.exposed = self._leases.exposed + [name for name in paths or () if unkept(self.before.get(name))]
        """The files that the call could destroy, and that nothing keeps."""
        self.too_large = self._leases.too_large()
        """Those of the `leased` files that there is no room to copy."""

    @functools.cached_property
    def masks(self) -> bool:
        """Whether the sandbox can keep a command from files inside the workspace."""
        backend = None if self.permissions.outside else sandbox.choose(self.workspace)[0]
        return bool(backend and backend.masks)

    @property
    def leased(self) -> list[str]:
        """The files that are kept only as long as whoever writes into them can be ended."""
        return list(self._leases.files)

    @property
    def copied_meanwhile(self) -> list[str]:
        """The large files that were copied only when something opened them for writing."""
        return self._leases.copied

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        stopped = kind is asyncio.CancelledError
        ending = asyncio.ensure_future(asyncio.to_thread(self._end, stopped))
        try:
            await asyncio.shield(ending)
        except asyncio.CancelledError:
            await asyncio.wait([ending])
            await asyncio.to_thread(self._leave_result)
            raise

    def abandon(self) -> None:
        """End the watch of a call that never started."""
        self._leases.release()
        self._file.unlink(missing_ok=True)
        self._entry.close()

    async def run(
        self,
        command: str,
        seconds: float,
        cwd: Path | None = None,
        started: Callable[[int], None] | None = None,
        write: Callable[[bytes], None] | None = None,
        prewarmer: Prewarmer | None = None,
    ) -> Ran:
        """Run the call's command as `processes.run` does, and end it if it threatens the disk or a file."""
        reserve.take_on_ballast(self.workspace.state)
        workspace, self._meter = self.workspace, disk.Meter(self.workspace)
        if self.read_only:
            workspace = dataclasses.replace(workspace, read_only=self.read_only)
        self.ran = await processes.run(
            workspace,
            command,
            seconds,
            cwd,
            started,
            write,
            outside=self.permissions.outside,
            prewarmer=prewarmer,
            guard=self._guard,
        )
        return self.ran

    @property
    def read_only(self) -> tuple[Path, ...]:
        """The paths that the sandbox keeps from the command, because they hold files that nothing keeps."""
        names = set() if self.permissions.no_undo else set(self.exposed)
        while len(names) > MOST_MASKS:
            deepest = max(len(folders_of(name)) for name in names)
            names = {[ROOT, *folders_of(name)][-1] if len(folders_of(name)) == deepest else name for name in names}
        return tuple(Path(path_of(self.workspace.root, name)) for name in sorted(names))

    async def _guard(self, pid: int) -> str:
        """Give signs of life while a command runs, and return the reason as soon as it has to be ended."""
        assert self._meter
        begun = time.monotonic()
        while True:
            pause = min((time.monotonic() - begun) / 4, self._meter.safe_seconds(), authors.LONGEST_SILENCE)
            await asyncio.sleep(max(pause, SHORTEST_PAUSE))
            os.utime(self._entry.fileno())
            if name := self._leases.refused:
                if not (self.permissions.no_undo or await asyncio.to_thread(self._leases.only_strangers_wait, pid)):
                    self.needed_a_copy = True
                    return f"it was about to write into {name}, which is too large to keep a copy of"
                self._leases.admit()
            if self._meter.eaten() and await asyncio.to_thread(self._meter.blames, pid, self._edits):
                self.filled_disk = True
                return "it was filling the disk"

    def _end(self, stopped: bool) -> None:
        try:
            self._leases.release()
            self.needed_a_copy |= bool(self._leases.refused) and not self.permissions.no_undo
            reserve.drop_ballast(self.workspace.state)
            with self._store.turn():
                self.change = self._settle()
                _tell_others(self.workspace, self._file, self.change)
                self._file.unlink(missing_ok=True)
        finally:
            self._entry.close()
        if stopped:
            self._leave_result()

    def _leave_result(self) -> None:
        """Keep the result for `recover`, since a call that is stopped records nothing itself."""
        with contextlib.suppress(OSError):
            running.enter(self._file, self._header).close()
            if call := running.read(self._file):
                call.tell(Line(self._header.root, self.change, own=True))

    def _settle(self) -> Change:
        workspace, edits, notices = self.workspace, self._edits(), list[str]()
        if self._meter:
            blamed, removed = self._meter.reclaim([] if self.permissions.no_undo else edits)
            self.filled_disk |= blamed
            if self.filled_disk:
                notices.append(say("disk_eaten") + "\n" + _aftermath(removed))
            edits = self._edits() if removed else edits
        refusal = Change()
        if edits and not (self.permissions.outside and self.permissions.approved):
            refusal = refusals.put_back(workspace, edits, self.permissions.approved)
        edits = self._edits() if refusal.refused else edits
        edits = [self._store.copies.as_kept(edit) for edit in edits]
        for edit in summary.replaced(edits):
            self._store.copies.hold_link(edit.before)
        return Change(tuple(edits), refusal.refused, (*notices, *refusal.notices))

    def _edits(self) -> list[Edit]:
        edits = _edits_since(self.workspace, self.before)
        if not edits or self._header.only is not None:
            return edits
        if self._meter and self.masks:
            edits = refusals.without_masked(self.workspace, edits, self.before)
        calls = list(running.around(self.workspace.root, self.workspace.state))
        told = [line for call in calls if call.file == self._file for line in call.lines]
        edits = authors.without_ended(edits, self.before, self.workspace.root, told)
        return authors.without_running(edits, self._header, [c for c in calls if c.file != self._file], self._store)


async def begin(
    workspace: Workspace, owner: str, purpose: str, permissions: Permissions, only: Iterable[str] | None = None
) -> Watch:
    """Start to watch the whole workspace, or `only` these files.

    `owner` is the session that has the user, and `purpose` tells the call from others of the workspace's session.
    """
    names = None if only is None else list(map(stored_name, only))
    making = asyncio.ensure_future(asyncio.to_thread(Watch, workspace, owner, purpose, permissions, names))
    try:
        return await asyncio.shield(making)
    except asyncio.CancelledError:
        making.add_done_callback(_abandon)
        raise


def _abandon(made: "asyncio.Future[Watch]") -> None:
    if not (made.cancelled() or made.exception()):
        made.result().abandon()


async def recover(workspace: Workspace, purpose: str, snapshot: str = "") -> Change:
    """What came of a call that a stop or a crash cut short. The user may have been at work, so nothing is put back."""

    def find_out() -> Change:
        store, call = snapshots.of(workspace), running.read(file)
        if call and call.result:
            return call.result
        with store.turn():
            if not (before := store.load(call.header.snapshot if call else snapshot)):
                return Change()
            edits = _edits_since(workspace, before)
            if before.stored.manifest:
                edits = authors.without_ended(edits, before, workspace.root, call.lines if call else ())
            if call and call.header.only is None:
                others = [other for other in running.around(workspace.root, workspace.state) if other.file != file]
                edits = authors.without_running(edits, call.header, others, store)
            change = Change(tuple(authors.after_crash(edits, workspace.root, call.last_seen if call else 0)))
            _tell_others(workspace, file, change)
            return change

    file = running.file_of(workspace, purpose)
    if not (snapshot or file.exists()):
        return Change()
    change = await asyncio.to_thread(find_out)
    file.unlink(missing_ok=True)
    return change


@contextlib.contextmanager
def announced(workspace: Workspace, names: Iterable[str]) -> Iterator[None]:
    """Write files outside any call, such that no call which is running meanwhile takes them for its own."""
    store = snapshots.of(workspace)
    with store.turn():
        others = list(running.around(workspace.root, workspace.state))
        before = store.take(_with_folders(names)) if others else None
        try:
            yield
        finally:
            if before:
                _tell_others(workspace, None, Change(tuple(_edits_since(workspace, before))))


async def snapshot(workspace: Workspace, names: Iterable[str]) -> str:
    """Take a snapshot of these files, and return its name."""
    return await asyncio.to_thread(lambda: snapshots.of(workspace).take(_with_folders(names)).name)


async def since(workspace: Workspace, name: str) -> tuple[Edit, ...]:
    """The edits since a snapshot that `snapshot` took."""

    def compare() -> tuple[Edit, ...]:
        before = snapshots.of(workspace).load(name)
        return tuple(_edits_since(workspace, before)) if before else ()

    return await asyncio.to_thread(compare)


async def drop_spare_links(workspace: Workspace) -> None:
    """A session has come to rest, so the hard links that guarded large files during its calls can go."""
    with contextlib.suppress(OSError):
        if os.listdir(snapshots.folder_of(workspace.root, workspace.state) / "links"):
            await asyncio.to_thread(snapshots.of(workspace).drop_spare_links)


def make_settings_folders(workspace: Workspace) -> None:
    """The sandbox can only guard a folder that exists. What then appears in it is known to be the user's."""
    for name in SETTINGS_FOLDERS:
        with contextlib.suppress(OSError):
            (workspace.root / name).mkdir()


def _edits_since(workspace: Workspace, before: Snapshot) -> list[Edit]:
    store = snapshots.of(workspace)
    edits = [edit for edit in store.edits_since(before) if edit.before or edit.path != SETTINGS_FOLDERS[0]]
    return git.normalised(edits, before.get, store.copies)


def _tell_others(workspace: Workspace, own: Path | None, change: Change) -> None:
    for call in running.around(workspace.root, workspace.state) if change.edits else ():
        if call.file != own and call.header.only is None:
            call.tell(Line(bytes(workspace.root), Change(change.edits)))


def _with_folders(names: Iterable[str]) -> list[str]:
    return list({each: None for name in names for each in (*folders_of(name), name)})


def _aftermath(removed: list[str]) -> str:
    return say("disk_reclaimed", files=some(removed, 10, ", ")) if removed else say("disk_advice")
