"""The watch over one call, from the snapshot before it to the record of what it changed."""

import asyncio
import contextlib
import dataclasses
import functools
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from athlete.store import reserve
from athlete.workspace import refusals, sandbox, snapshots
from athlete.workspace.commands import processes
from athlete.workspace.commands.prewarm import Prewarmer
from athlete.workspace.commands.processes import Ran
from athlete.workspace.paths import Workspace
from athlete.workspace.snapshots import Edit, authors, running, summary
from athlete.workspace.snapshots.leases import Leases
from athlete.workspace.snapshots.running import Change, Header, Line
from athlete.workspace.snapshots.versions import stored_name, unkept
from athlete.workspace.watching.edits import edits_since, tell_others, with_folders
from athlete.workspace.watching.guard import Guard, full_disk_notice, paths_to_mask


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
    """Keeps what one call could destroy, and finds out what it changed.

    `begin` makes it. The call runs inside `async with`, after which `change` says what came of it.
    """

    def __init__(
        self, workspace: Workspace, owner: str, purpose: str, permissions: Permissions, only: list[str] | None
    ) -> None:
        self.workspace = workspace
        self.permissions = permissions
        self.change = Change()
        self.ran: Ran | None = None
        """How the call's command ended, if it had one."""
        self.filled_disk = False
        """The command ate into the disk's reserve."""
        self.needed_a_copy = False
        """The command tried to write into a file that is too large to copy."""
        self._store = store = snapshots.of(workspace)
        self._file = running.file_of(workspace, purpose)
        self._guard: Guard | None = None
        reserve.drop_ballast(workspace.state)
        with store.turn():
            if workspace.in_state_folder:  # a guest cannot prune, and must not crowd others out
                store.share_disk()
            self.before = store.take(None if only is None else with_folders(only))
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
        workspace = self.workspace
        self._guard = Guard(workspace, self._leases, self._entry, self._edits, self.permissions.no_undo)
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
            guard=self._guard.run,
        )
        return self.ran

    @property
    def read_only(self) -> tuple[Path, ...]:
        """The paths that the sandbox keeps from the command, because they hold files that nothing keeps."""
        return () if self.permissions.no_undo else paths_to_mask(self.workspace.root, self.exposed)

    def _end(self, stopped: bool) -> None:
        try:
            self._leases.release()
            was_ended = bool(self._guard and self._guard.needed_a_copy)
            gave_up = bool(self._leases.refused) and not self.permissions.no_undo
            self.needed_a_copy = was_ended or gave_up
            reserve.drop_ballast(self.workspace.state)
            with self._store.turn():
                self.change = self._conclude()
                tell_others(self.workspace, self._file, self.change)
                self._file.unlink(missing_ok=True)
        finally:
            self._entry.close()
        if stopped:
            self._leave_result()

    def _leave_result(self) -> None:
        """Store the result for `recover`, since a call that is stopped records nothing itself."""
        with contextlib.suppress(OSError):
            running.enter(self._file, self._header).close()
            if call := running.read(self._file):
                call.tell(Line(self._header.root, self.change, own=True))

    def _conclude(self) -> Change:
        """Take back what the call may not leave behind, and return what remains of its changes."""
        edits = self._edits()
        notices = []
        if self._guard:
            removed = self._guard.reclaim_disk(edits)
            self.filled_disk = self._guard.filled_disk
            if self.filled_disk:
                notices.append(full_disk_notice(removed))
            if removed:
                edits = self._edits()
        refusal = Change()
        if edits and not (self.permissions.outside and self.permissions.approved):
            refusal = refusals.put_back(self.workspace, edits, self.permissions.approved)
        if refusal.refused:
            edits = self._edits()
        edits = [self._store.copies.as_kept(edit) for edit in edits]
        for edit in summary.replaced(edits):
            self._store.copies.hold_link(edit.before)
        return Change(tuple(edits), refusal.refused, (*notices, *refusal.notices))

    def _edits(self) -> list[Edit]:
        """Return the edits so far, without those that are known to be the user's or another call's."""
        edits = edits_since(self.workspace, self.before)
        if not edits or self._header.only is not None:
            return edits
        if self._guard and self.masks:
            edits = refusals.without_masked(self.workspace, edits, self.before)
        calls = list(running.around(self.workspace.root, self.workspace.state))
        others = [call for call in calls if call.file != self._file]
        told = next((call.lines for call in calls if call.file == self._file), [])
        edits = authors.without_ended(edits, self.before, self.workspace.root, told)
        return authors.without_running(edits, self._header, others, self._store)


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


async def drop_spare_links(workspace: Workspace) -> None:
    """Remove the hard links that guarded large files during a session's calls, once it has come to rest."""
    with contextlib.suppress(OSError):
        if os.listdir(snapshots.folder_of(workspace.root, workspace.state) / "links"):
            await asyncio.to_thread(snapshots.of(workspace).drop_spare_links)
