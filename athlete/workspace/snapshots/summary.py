"""Sums edits up for a person: what is not an ordinary file gets a few words, however many paths it has."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable

from athlete.workspace.snapshots import git
from athlete.workspace.snapshots.versions import (
    ABSENT,
    LINKED,
    UNKEPT,
    Edit,
    Version,
    facts,
    folders_of,
    is_linked,
    same,
    unkept,
)
from athlete.workspace.tree import PACKAGES

COLLAPSED = re.compile(rf"(.*?/)??({'|'.join(map(re.escape, PACKAGES))})/|[^/]*/?")


def names(edits: Collection[Edit]) -> list[str]:
    """Name the ordinary files, and then all else."""
    return [*(edit.path for edit in edits if edit.listed), *besides(edits)]


def besides(edits: Collection[Edit]) -> list[str]:
    """Name what lists leave out: ignored folders, folders with no listed file in them, files' times, and git."""
    if not (rest := [edit for edit in edits if not edit.listed]):
        return []
    own = [edit for edit in rest if not edit.of_git]
    folders = {edit.path.rpartition("/")[0] + "/" for edit in edits if not edit.of_folder and not edit.ignored}
    implied = {above for folder in folders for above in (*folders_of(folder), folder)}
    found = dict.fromkeys(
        _collapsed(edit.path) if edit.ignored else edit.path
        for edit in own
        if not (edit.path in implied and edit.kind != "changed")
    )
    topmost = [name for name in found if found.keys().isdisjoint(folders_of(name))]
    return topmost + git.summary(edit for edit in rest if edit.of_git)


def moves(edits: Collection[Edit]) -> dict[str, str]:
    """The new path of each file that is gone from one place, and stands unchanged in another."""
    gone = [edit for edit in edits if edit.before and not edit.after and edit.listed]
    added = [edit for edit in edits if edit.after and not edit.before and edit.listed] if gone else []
    places = defaultdict[tuple[int | None, int, str], list[str]](list)
    for edit in reversed(added):
        places[_identity(edit.after)].append(edit.path)
    moved = {}
    for edit in gone:
        if found := places.get(_identity(edit.before)):
            moved[edit.path] = found.pop()
    return moved


def _identity(version: Version) -> tuple[int | None, int, str]:
    known = facts(version)
    return known.modified, known.size, known.content.lstrip(LINKED + UNKEPT)


def without_copy(edits: Collection[Edit]) -> list[str]:
    """The files whose earlier content is gone, with no copy to go back to."""
    return [edit.path for edit in replaced(edits) if unkept(edit.before)]


def held_bytes(edits: Collection[Edit]) -> int:
    """The size of the large files that were deleted, and whose room stays taken so that they can come back."""
    return sum(facts(edit.before).size for edit in replaced(edits) if is_linked(edit.before))


def replaced(edits: Collection[Edit]) -> Iterable[Edit]:
    """The edits of files that were never copied, but for those that only moved one."""
    uncopied = [edit for edit in edits if (is_linked(edit.before) or unkept(edit.before)) and not edit.of_folder]
    if not uncopied:
        return []
    present = {known.inode: edit.after for edit in edits if edit.after and (known := facts(edit.after)).by_inode}
    return [edit for edit in uncopied if not same(edit.before, present.get(facts(edit.before).inode, ABSENT))]


def _collapsed(path: str) -> str:
    found = COLLAPSED.match(path)
    return found[0] if found else path
