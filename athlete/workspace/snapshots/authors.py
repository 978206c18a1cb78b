"""Tells a call's own edits from those of others: a snapshot shows only that something changed, not who changed it."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from msgspec import structs

from athlete.workspace.snapshots.manifests import Snapshot
from athlete.workspace.snapshots.running import Call, Header, Line
from athlete.workspace.snapshots.store import Snapshots
from athlete.workspace.snapshots.summary import moves
from athlete.workspace.snapshots.versions import ABSENT, ROOT, Edit, folders_of, path_of, same, stored_name, unchanged

LONGEST_SILENCE = 1  # seconds between two signs of life of a command


def without_ended(edits: Iterable[Edit], before: Snapshot, root: Path, told: Iterable[Line]) -> list[Edit]:
    """Take out of a call's edits what other calls did that ended while it ran."""
    own = {edit.path: edit for edit in edits}
    for line in told:
        translate = _translator(line.root, root)
        for theirs in line.change.edits:
            if not (path := translate(theirs.path)) or (path not in own and theirs.of_git):
                continue
            mine = own.get(path) or Edit(path, before.get(path), before.get(path), ignored=theirs.ignored)
            if unchanged(mine.before, theirs.after):  # it happened before this call began
                continue
            if theirs.in_doubt:
                own[path] = structs.replace(mine, in_doubt=True)
            elif same(mine.before, theirs.before):
                own[path] = structs.replace(mine, before=theirs.after)
            elif same(mine.after, theirs.after):
                own[path] = structs.replace(mine, after=theirs.before)
            else:
                own[path] = structs.replace(mine, in_doubt=True)
    return [edit for _, edit in sorted(own.items()) if not unchanged(edit.before, edit.after)]


def without_running(edits: list[Edit], header: Header, others: Iterable[Call], store: Snapshots) -> list[Edit]:
    """Take out what calls that are held to certain paths are writing, and doubt what another's command could have.

    A call that was killed meanwhile has told nobody what it did, so it counts as running.
    """
    for other in others:
        killed_meanwhile = not other.result and other.last_seen + LONGEST_SILENCE >= header.begun
        if not (edits and (other.alive or killed_meanwhile)):
            continue
        translate = _translator(other.header.root, store.root)
        if other.header.only is not None:
            theirs = set(map(translate, other.header.only))
            edits = [edit for edit in edits if edit.path not in theirs]
        elif other.header.owner != header.owner:
            began = store.load(other.header.snapshot) if other.header.root == header.root else None
            edits = list(_doubted(edits, began, _translator(header.root, Path(os.fsdecode(other.header.root)))))
    return edits


def _doubted(edits: list[Edit], began: Snapshot | None, their_name: Callable[[str], str]) -> Iterator[Edit]:
    """Yield the edits, each in doubt unless it lies outside the other call's folder or was there when that began."""
    for edit in edits:
        earlier = began and not edit.of_git and unchanged(began.get(edit.path), edit.after)
        yield edit if earlier or not their_name(edit.path) else structs.replace(edit, in_doubt=True)


def after_crash(edits: list[Edit], root: Path, last_seen: float) -> list[Edit]:
    """Doubt each edit that may have been made after the call was last seen alive."""

    def is_older(edit: Edit) -> bool:
        if edit.after != ABSENT:  # a file keeps its time when a folder above it is moved
            return all(_changed(path_of(root, name)) <= last_seen for name in (*folders_of(edit.path), edit.path))
        # A removal shows only in its folder's time. Taking one back overwrites nothing, so it gets the whole margin.
        around = (path_of(root, folder) for folder in reversed([ROOT, *folders_of(edit.path)]))
        return _changed(next(filter(os.path.lexists, around), "")) <= last_seen + LONGEST_SILENCE

    own = {edit.path: edit for edit in edits if is_older(edit)}
    moved = moves([*own.values(), *(edit for edit in edits if not (edit.after or edit.path in own))])
    return [edit if edit.path in own or edit.path in moved else structs.replace(edit, in_doubt=True) for edit in edits]


def _changed(path: str) -> float:
    try:
        return os.lstat(path).st_ctime
    except OSError:
        return float("inf")


def _translator(source: bytes, target: Path) -> Callable[[str], str]:
    """Turn names in one workspace into names in another, above or below it. Empty for a name that lies outside."""
    old, new = (f"{stored_name(os.fsdecode(each))}/" for each in (source, target))
    if old == new:
        return lambda name: name

    def translate(name: str) -> str:
        path = old + name
        return path.removeprefix(new) if path.startswith(new) and name != ROOT else ""

    return translate
