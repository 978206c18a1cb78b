"""Frees the state folder of what is too old, and of what no session needs any more."""

import asyncio
import contextlib
import logging
import math
import os
import shutil
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Collection
from pathlib import Path

from athlete.agent.session import SessionOpener
from athlete.host import locks
from athlete.identity.policy import PRIVATE_WORKSPACES
from athlete.journal import events
from athlete.store import change_index
from athlete.store.store import SessionRow, Store
from athlete.workspace import refusals
from athlete.workspace.paths import READINGS, Workspace, key_of
from athlete.workspace.snapshots import Snapshots, folder_of, running
from athlete.workspace.snapshots.copies import names_of
from athlete.workspace.snapshots.manifests import KEPT

log = logging.getLogger(__name__)

DAY = 86_400
TEMP_KEPT = 7 * DAY  # since a session last did anything
UNRECORDED = 600  # seconds for which a call that has ended may wait for its record
PARTS = {"snapshots": "snapshots", "sessions": "sessions", "caches": "caches", PRIVATE_WORKSPACES: "guests"}
"""The folders of the state that `sizes` names. All else counts as the store."""


class Pruner:
    """Removes old temporary files, caches and copies for undo from the state folder."""

    def __init__(self, store: Store, state: Path, open_session: SessionOpener) -> None:
        self.store, self.state, self._open = store, state, open_session

    async def when_due(self) -> None:
        """Drop what is past its time, unless that was done in the last day."""
        stamp, now = self.state / "pruned", time.time()
        try:
            last = stamp.stat().st_mtime if stamp.exists() else 0
            if abs(now - last) >= DAY:
                stamp.touch()
                os.utime(stamp, (now, now))
                if last:  # ages count up to then, so a clock that is far ahead for a moment makes nothing old
                    await self._prune(min(now, last), TEMP_KEPT, KEPT)
        except OSError as error:
            log.warning("the state folder could not be pruned: %s", error)

    async def prune_now(self, *, undo_too: bool) -> None:
        """Drop all that is old or can be made again. With `undo_too`, nothing can be undone afterwards."""
        await self._prune(time.time(), 0, 0, undo_too)

    async def drop_copies(self, root: Path, present: Callable[[str], bool], without: Collection[str] = ()) -> None:
        """Drop the copies of a workspace that no journal needs, but those of the present files that `present` picks.

        The journals of the sessions `without` do not count.
        """
        needed: set[str] = set()
        async for stored in change_index.events(self.store, str(root), without):
            edits = getattr(events.decode(stored), "edits", ())
            needed |= names_of(version for edit in edits for version in (edit.before, edit.after))
        await self._keep_only(root, needed, present, without)

    async def _keep_only(
        self, root: Path, needed: set[str], present: Callable[[str], bool], without: Collection[str] = ()
    ) -> None:
        every = await self.store.all_sessions(str(root))
        rows = [row for row in every if _is_open(row) and row.id not in without]
        open_snapshots: list[str] = []
        for row in rows:  # a call that 0.1.0 left open is in no register
            session = self._open(row)
            await session.catch_up()
            state = session.state
            open_snapshots += [*state.started.values(), *state.team.merging.values()]
            open_snapshots += [job.snapshot for job in state.live_jobs]
        store = Snapshots(root, folder_of(root, self.state), self.state)
        since = math.inf
        if any(row.status == "working" for row in rows):
            since = max([time.time() - UNRECORDED, *(row.updated for row in every if row.id in without)])
        await asyncio.to_thread(lambda: store.keep_only(needed | store.needed_by(open_snapshots), present, since))

    async def _prune(self, now: float, temp_kept: float, caches_kept: float, undo_too: bool = False) -> None:
        rows = await self.store.all_sessions()
        await asyncio.to_thread(self._prune_sessions, rows, now, temp_kept)
        by_root = defaultdict[Path, list[SessionRow]](list)
        for row in rows:
            by_root[Path(row.workspace)].append(row)
        for root, own in by_root.items():
            idle = now - max(row.updated for row in own) >= caches_kept and not any(map(_is_open, own))
            idle = idle and not any(call.alive for call in running.around(root, self.state))
            if all(row.parent for row in own):  # a worktree's go when it does
                if not root.exists():
                    await asyncio.to_thread(_remove, folder_of(root, self.state), self.state / "caches" / key_of(root))
                continue
            if idle:
                await asyncio.to_thread(_remove, self.state / "caches" / key_of(root))
            if folder_of(root, self.state).is_dir():
                await self._prune_copies(root, now, idle, undo_too)

    async def _prune_copies(self, root: Path, now: float, idle: bool, undo_too: bool) -> None:
        if undo_too:
            await self._keep_only(root, set(), lambda name: False)
            return
        await self.drop_copies(root, lambda name: not idle)
        store = Snapshots(root, folder_of(root, self.state), self.state)
        await asyncio.to_thread(store.prune, now)

    def _prune_sessions(self, rows: Collection[SessionRow], now: float, temp_kept: float) -> None:
        open_ones = {row.id for row in rows if _is_open(row)}
        for row in rows:
            workspace, age = Workspace(Path(row.workspace), self.state, row.id), now - row.updated
            if age < temp_kept or row.id in open_ones or not workspace.scratch.exists():
                continue
            with locks.claim(self.state, row.id) as lock:  # it may rest, and still run a server
                if lock and not any(call.alive for call in running.around(workspace.root, self.state)):
                    _remove(workspace.temp, *workspace.scratch.glob("download-*"))
                    if age > KEPT:
                        _remove(workspace.results, workspace.scratch / refusals.FOLDER)
        for file in running.files(self.state):
            call = running.read(file)
            if call and not call.alive and call.session not in open_ones and now - call.last_seen > DAY:
                _remove(file)
        _remove(*(file for file in (self.state / READINGS).glob("*") if now - file.stat().st_mtime > KEPT))


def sizes(state: Path) -> dict[str, int]:
    """Return the bytes that each part of the state folder takes. A file that a workspace has too takes none."""
    found = dict.fromkeys(["store", *PARTS.values()], 0)
    for folder, _, names in os.walk(state):
        for path in (Path(folder, name) for name in names):
            with contextlib.suppress(OSError):
                status, part = path.lstat(), PARTS.get(path.relative_to(state).parts[0], "store")
                if status.st_nlink == 1 or path.parent.name != "links":
                    found[part] += status.st_blocks * 512
    return found


def remove_tree(path: Path) -> None:
    """Remove a folder that commands have filled, even where they made a part of it read-only."""
    for folder, children, _ in os.walk(path):
        for child in (os.path.join(folder, name) for name in children):
            if not (os.path.islink(child) or os.access(child, os.R_OK | os.W_OK | os.X_OK)):
                os.chmod(child, stat.S_IRWXU)
    shutil.rmtree(path)


def _remove(*paths: Path) -> None:
    for path in paths:
        with contextlib.suppress(OSError):
            if path.is_dir() and not path.is_symlink():
                remove_tree(path)
            else:
                path.unlink()


def _is_open(row: SessionRow) -> bool:
    return row.status in ("working", "waiting")
