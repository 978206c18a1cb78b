"""Takes the steps of an undo on disk: all of them, or none."""

import contextlib
import os
import stat
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from athlete.workspace.snapshots import git
from athlete.workspace.snapshots.copies import set_attributes
from athlete.workspace.snapshots.store import Snapshots
from athlete.workspace.snapshots.versions import ABSENT, ROOT, Edit, facts, folders_of, path_of, same, unkept


class Halfway(OSError):
    """A step failed, and so did reversing those before it."""


def carry_out(store: Snapshots, steps: Collection[Edit]) -> None:
    """Take the steps of a plan. If one fails, those before it are reversed, and its OSError is raised."""
    done: list[Edit] = []
    with store.turn():
        try:
            _apply(store, steps, done)
        except OSError as error:
            try:
                _apply(store, [Edit(step.path, step.after, step.before) for step in done], [])
            except OSError:
                raise Halfway(error) from None
            raise


def _apply(store: Snapshots, steps: Collection[Edit], done: list[Edit]) -> None:
    """Take these steps in an order that works, and add each to `done` once it is."""
    root = store.root
    moves = moves_among(steps)
    sources = set(moves.values())
    steps = _without_needed_objects(steps)
    folders = sorted((step for step in steps if step.of_folder), key=lambda step: step.path)
    files = [step for step in steps if not step.of_folder]

    def remove_folders() -> None:
        for step in reversed(folders):
            with contextlib.suppress(OSError):  # it stays if it holds anything else
                if not step.after:
                    _real(root, step.path).rmdir()
                    done.append(step)

    with _opened_up(root, steps) as modes:
        git.unpack(root, [s.path for s in files if s.of_git and git.is_ref(s.path) and not s.after])
        for step in files:
            if not step.after and step.path not in sources:
                store.copies.restore(ABSENT, _real(root, step.path))
                done.append(step)
        remove_folders()
        for step in folders:
            if step.after:
                _real(root, step.path).mkdir(0o700, parents=True, exist_ok=True)
                modes.pop(step.path, None)
                done.append(step)
        for step in files:
            if source := moves.get(step.path):
                _real(root, step.path).parent.mkdir(parents=True, exist_ok=True)
                _real(root, source).rename(_real(root, step.path))
                done.append(Edit(source, step.after, ABSENT))
            elif step.after and same(step.before, step.after):
                set_attributes(str(_real(root, step.path)), step.after)
            elif step.after:
                store.copies.restore(step.after, _real(root, step.path))
            if step.after:
                done.append(step)
        remove_folders()
        for step in reversed(folders):
            if step.after:
                set_attributes(str(_real(root, step.path)), step.after)


def _without_needed_objects(steps: Collection[Edit]) -> list[Edit]:
    """Leave out the steps that would remove an object from a repository that stays. Later commits may build on it."""
    removals = [git.split(step.path) for step in steps if step.of_git and not step.after]
    removed = {repository for repository, part in removals if part == "HEAD"}

    def is_needed(step: Edit) -> bool:
        is_object = step.of_git and bool(step.before) and git.is_object(step.path)
        return is_object and git.split(step.path)[0] not in removed

    return [step for step in steps if not is_needed(step)]


@contextlib.contextmanager
def _opened_up(root: Path, steps: Iterable[Edit]) -> Iterator[dict[str, int]]:
    """Make the folders around these steps writable. Afterwards each that is still in the yielded dict gets its mode."""
    modes = {}
    for folder in sorted({ROOT, *(folder for step in steps for folder in folders_of(step.path))}, key=len):
        with contextlib.suppress(OSError):
            if is_folder(real := str(_real(root, folder))) and not os.access(real, os.R_OK | os.W_OK | os.X_OK):
                mode = stat.S_IMODE(os.lstat(real).st_mode)
                os.chmod(real, mode | stat.S_IRWXU)
                modes[folder] = mode
    try:
        yield modes
    finally:
        for folder, mode in reversed(modes.items()):
            with contextlib.suppress(OSError):
                _real(root, folder).chmod(mode)


def _real(root: Path, name: str) -> Path:
    """The path of a name, unless a link on the way would lead elsewhere."""
    path = Path(path_of(root, name))
    folder = path if name.endswith("/") else path.parent
    if os.path.realpath(folder) != str(folder):
        raise NotADirectoryError(f"a link stands where a folder of {name} was")
    return path


def is_folder(path: str) -> bool:
    """Whether a folder stands at a path, and not just a link to one."""
    return os.path.isdir(path) and not os.path.islink(path)


def moves_among(steps: Iterable[Edit]) -> dict[str, str]:
    """For each file without a copy that has to come back, the path to which it was moved, if that is to be cleared."""
    files = [step for step in steps if not step.of_folder]
    cleared = {facts(step.before).inode: step for step in files if unkept(step.before) and not step.after}
    moves = {}
    for step in files:
        if step.after and not step.before and facts(step.after).by_inode:
            source = cleared.pop(facts(step.after).inode, None)
            if source and same(source.before, step.after):
                moves[step.path] = source.path
    return moves
