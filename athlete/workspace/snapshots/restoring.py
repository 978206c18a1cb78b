"""Plans how to take edits back: every step, and what stands in the way. `carry_out` then takes the steps."""

import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from athlete.workspace.snapshots import git, summary
from athlete.workspace.snapshots.applying import Halfway, carry_out, is_folder, moves_among
from athlete.workspace.snapshots.copies import PIECE
from athlete.workspace.snapshots.repositories import Repository
from athlete.workspace.snapshots.store import Snapshots
from athlete.workspace.snapshots.versions import (
    ABSENT,
    Edit,
    Version,
    facts,
    folders_of,
    is_inline,
    path_of,
    same,
    stored_name,
    unchanged,
    unkept,
)

__all__ = ["Choice", "Halfway", "Plan", "carry_out", "plan", "present"]

Choice = Literal["ask", "force", "keep"]
"""What to do about files that may hold someone else's work: ask, take them back too, or leave them."""


@dataclass
class Plan:
    """The steps that take some edits back, and what the user has to know or decide about them."""

    steps: dict[str, Edit] = field(default_factory=dict)
    """From what stands at each path now, of which a copy has been made, to what is to stand there."""
    in_doubt: list[str] = field(default_factory=list)
    """Paths that may hold work which is not the task's."""
    kept: list[Edit] = field(default_factory=list)
    """The steps that are not taken, because the user chose to keep what is in doubt."""
    lost: list[str] = field(default_factory=list)
    """Paths whose earlier content is not kept."""
    left: list[str] = field(default_factory=list)
    """Paths that stay because they may hold the only copy of something."""
    pushed: list[str] = field(default_factory=list)
    """Branches that stay because their commits are on a remote."""
    on_pushed: bool = False
    """One of those is checked out, so the files that are taken back will differ from its commit."""
    blocks: dict[str, list[str]] = field(default_factory=dict)
    """For a path that has to be cleared first, the paths that it is in the way of."""

    def drop(self, paths: Iterable[str]) -> None:
        """Leave these paths as they are, and so all that they are in the way of."""
        for path in list(paths):
            for each in (path, *self.blocks.get(path, ())):
                self.steps.pop(each, None)


def plan(store: Snapshots, edits: Mapping[str, Edit], mixed: Collection[str], choice: Choice) -> Plan:
    """Work out how to take back these edits. `mixed` names those into which someone else's work may have gone."""
    with store.turn():
        now = present(store, edits)
        made = Plan({path: Edit(path, now[path], e.before, ignored=e.ignored) for path, e in edits.items()})
        made.drop(path for path, edit in edits.items() if not _is_due(edit, now[path]))
        in_the_way = _clear_the_way(store, made)
        _leave_what_cannot_be_kept(store, made)
        made.in_doubt = [
            path
            for path, step in made.steps.items()
            if path in in_the_way or (_can_hold_work(step) and (path in mixed or _edited(store, edits.get(path), step)))
        ]
        built_upon = (path for repository in _repositories(store, made) for path in repository.built_upon())
        made.in_doubt += [path for path in built_upon if path not in made.in_doubt]
        if choice == "keep":
            _keep_doubted(made, edits)
        _plan_for_git(store, made, made.in_doubt if choice == "keep" else ())
    return made


def present(store: Snapshots, edits: Mapping[str, Edit]) -> dict[str, Version]:
    """What stands at the paths of these edits now, with its content kept."""
    refs = {path for path, edit in edits.items() if is_inline(edit.before) or is_inline(edit.after)}
    earlier = (facts(edit.before) for edit in edits.values() if edit.before)
    moved = {known.inode for known in earlier if known.by_inode}
    return store.look(edits.keys() - refs, never_copied=moved) | git.present_refs(store.root, refs)


def _is_due(edit: Edit, now: Version) -> bool:
    """Whether taking back an edit would change what stands at its path now."""
    if edit.of_folder:  # its mode is the user's if they have changed it since
        return not same(now, edit.before) and (not now or not edit.before or same(now, edit.after))
    return not same(now, edit.before) or (unchanged(now, edit.after) and not unchanged(now, edit.before))


def _can_hold_work(step: Edit) -> bool:
    return not step.of_git or (git.matters(step) and not git.is_object(step.path))


def _edited(store: Snapshots, edit: Edit | None, step: Edit) -> bool:
    """Whether a file is no longer as the task left it."""
    if not edit or edit.of_folder or same(step.before, edit.after):
        return False
    is_index = edit.of_git and git.split(edit.path)[1] == "index"
    return not (is_index and git.same_index(step.before, edit.after, store.copies))


def _clear_the_way(store: Snapshots, made: Plan) -> set[str]:
    """Add steps that remove a file where a folder has to be, and the reverse. Returns the files that this adds."""
    blocks = defaultdict[str, list[str]](list)

    @functools.cache
    def is_taken_by_file(folder: str) -> bool:
        real = path_of(store.root, folder)
        return os.path.lexists(real) and not is_folder(real)

    for path, step in made.steps.items():
        if step.before or not step.after:
            continue
        folders = folders_of(path)
        if step.of_folder:
            folders.append(path)
        if taken := next(filter(is_taken_by_file, folders), None):
            blocks[taken.removesuffix("/")].append(path)
        elif not step.of_folder:
            for below in _all_below(store.root, f"{path}/"):
                blocks[below].append(path)
    in_the_way = store.look(blocks.keys() - made.steps.keys())
    made.steps |= {path: Edit(path, now, ABSENT) for path, now in in_the_way.items()}
    made.blocks = blocks
    return {path for path in in_the_way if not path.endswith("/")}


def _all_below(root: Path, folder: str) -> Iterator[str]:
    if is_folder(real := path_of(root, folder)):
        yield folder
        with contextlib.suppress(PermissionError):
            for entry in os.listdir(real):
                name = folder + stored_name(entry)
                yield from _all_below(root, f"{name}/") if is_folder(f"{real}/{entry}") else [name]


def _leave_what_cannot_be_kept(store: Snapshots, made: Plan) -> None:
    """Drop the steps whose content has no copy, and those that could remove all that is left of such content."""
    moved = moves_among(made.steps.values())
    files = [step for step in made.steps.values() if not step.of_folder and not same(step.before, step.after)]
    made.lost = [step.path for step in files if step.path not in moved and not store.copies.holds(step.after)]
    # A new file may be all that is left of a lost one, which was packed or converted.
    settled = {*made.lost, *moved.values()}
    lost = [made.steps[path] for path in made.lost]
    is_gone = any(not step.before or facts(step.before).size < facts(step.after).size for step in lost)

    def may_remain(step: Edit) -> bool:
        return bool(lost) and not step.after and (is_gone or facts(step.before).size > PIECE)

    left = [step for step in files if step.path not in settled and (unkept(step.before) or may_remain(step))]
    made.left = summary.names(left)
    made.drop([*made.lost, *(step.path for step in left)])


def _keep_doubted(made: Plan, edits: Mapping[str, Edit]) -> None:
    """Leave the paths in doubt. Their earlier content then stays away, so leave what may be all that remains of it."""
    planned = dict(made.steps)
    made.kept = [planned[path] for path in made.in_doubt]
    made.drop(made.in_doubt)
    dropped = [step for path, step in planned.items() if path not in made.steps]
    away = [step for step in dropped if step.after and not (step.of_folder or step.of_git)]
    if not away:
        return
    contents = {facts(step.after).content for step in away}
    was_removed = any(not edits[step.path].after for step in away)  # so it may have been packed or converted

    def may_remain(step: Edit) -> bool:
        if step.of_git:
            return git.split(step.path)[1].removeprefix("logs/") == git.STASH
        return not step.of_folder and (facts(step.before).content in contents or (was_removed and not step.after))

    left = [step for step in made.steps.values() if step.before and may_remain(step)]
    made.left += summary.names(left)
    made.drop(step.path for step in left)


def _plan_for_git(store: Snapshots, made: Plan, kept: Collection[str]) -> None:
    """Leave what was pushed, and each repository with a file that is `kept`. What was deleted comes back even there."""
    untouchable = {git.split(path)[0] for path in kept if ".git/" in path}
    for repository in _repositories(store, made):
        with contextlib.suppress(OSError):
            repository.restore_objects()
        dangling, pushed = repository.dangling(), repository.pushed()
        made.lost += [repository.name + ref for ref in dangling]
        made.pushed += [branch.removeprefix(git.BRANCHES) for branch in pushed]
        made.drop(repository.name + log + ref for ref in (*dangling, *pushed) for log in ("", "logs/"))
        head = repository.checked_out()
        made.on_pushed |= bool(pushed) and head in ("", *pushed)
        if (pushed or dangling) and head in ("", *pushed, *dangling):
            untouchable.add(repository.name)
    for repository in _repositories(store, made):
        steps = repository.steps
        is_remote = repository.is_bare and repository.exists and not repository.is_removed
        if is_remote:  # what reached it was pushed
            moved = (part for part, step in steps.items() if step.before and part.startswith(git.BRANCHES))
            made.pushed = list(dict.fromkeys([*made.pushed, *(ref.removeprefix(git.BRANCHES) for ref in moved)]))
        if repository.name in untouchable or is_remote:
            made.drop(step.path for part, step in steps.items() if step.before or not part.startswith(git.HISTORY))
        elif not repository.is_removed:
            made.drop(step.path for step in steps.values() if git.mirrors_remote(step))
    for repository in _repositories(store, made):
        made.steps |= {step.path: step for step in repository.keep_unreachable() if step.path not in made.steps}
    made.in_doubt = [path for path in made.in_doubt if path in made.steps or path in kept]


def _repositories(store: Snapshots, made: Plan) -> list[Repository]:
    steps = defaultdict[str, dict[str, Edit]](dict)
    for step in (step for step in made.steps.values() if step.of_git):
        name, part = git.split(step.path)
        steps[name][part] = step
    return [Repository(store.root, name, steps, store.copies) for name in steps]
