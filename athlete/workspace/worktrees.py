"""Worktrees: copies of a workspace as it is now, each a git repository of its own, and merging them back."""

import contextlib
import dataclasses
import functools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from athlete.errors import ToolError
from athlete.workspace import snapshots
from athlete.workspace.diffs import is_key_file
from athlete.workspace.paths import Workspace, replacing, save
from athlete.workspace.snapshots import Edit
from athlete.workspace.snapshots.versions import facts, path_of, same
from athlete.workspace.tree import IGNORE_FILE, PACKAGES, by_products

BORROWED = PACKAGES
GIT = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
FIRST_COMMIT = (
    "git init -q -b main --template= && mkdir .git/info && printf '/%s\\n' \"$@\" > .git/info/exclude"
    " && git -c core.bigFileThreshold=1 add -A"  # so all objects go into one pack, and not into a file each
    " && git -c user.name=Athlete -c user.email=athlete@localhost commit -qm 'The workspace' --allow-empty"
)


def workspace_of(lead: Workspace, name: str) -> Workspace:
    """Return the workspace of one of a lead's worktrees. It can read the lead's installed packages."""
    borrowed = tuple(lead.root / each for each in BORROWED if not (lead.root / each).is_symlink())
    return dataclasses.replace(lead, root=lead.trees / name, shared=lead.shared + borrowed)


def create(lead: Workspace, name: str) -> str:
    """Make the worktree afresh. Returns the snapshot that its changes count from."""
    tree = workspace_of(lead, name)
    shutil.rmtree(tree.root, ignore_errors=True)
    tree.root.mkdir(parents=True)
    ours, theirs = snapshots.of(lead), snapshots.of(tree)
    make_folder = functools.cache(functools.partial(os.makedirs, exist_ok=True))
    ignored = by_products(lead.root)
    present = ours.files()
    with theirs.turn():
        for path, version in present.items():
            # With the ignore rules, work on a file that they name would not be merged, and go with the worktree.
            if ".git" in path.split("/") or path in (*BORROWED, IGNORE_FILE) or ignored(path):
                continue
            with contextlib.suppress(FileNotFoundError, PermissionError, shutil.SpecialFileError):
                if not _holds_keys(path, source := Path(path_of(lead.root, path))):
                    make_folder(os.path.dirname(target := path_of(tree.root, path)))
                    shutil.copy2(source, target, follow_symlinks=False)
                    theirs.copies.share(ours.copies, version)
    for folder in BORROWED:
        if (lead.root / folder).is_dir():
            (tree.root / folder).symlink_to(lead.root / folder)
    made = subprocess.run(
        ["sh", "-c", FIRST_COMMIT, "sh", *BORROWED], cwd=tree.root, env=GIT, capture_output=True, text=True
    )
    if made.returncode:
        raise ToolError(f"The worktree could not be made: {made.stderr.strip()[-300:]}")
    theirs.pin(base := theirs.take())
    return base.name


def _holds_keys(name: str, file: Path) -> bool:
    return (".env" in name or ".athlete/" in name) and file.is_file() and is_key_file(name, file.read_bytes())


def remove(lead: Workspace, name: str) -> None:
    """Delete a worktree, with its cache and its snapshots."""
    tree = workspace_of(lead, name)
    for folder in (tree.root, tree.cache, snapshots.folder_of(tree.root, tree.state)):
        shutil.rmtree(folder, ignore_errors=True)


def edits(lead: Workspace, name: str, base: str) -> list[Edit]:
    """Return the changes to a worktree's ordinary files since the snapshot `base`."""
    store = snapshots.of(workspace_of(lead, name))
    if not store.root.is_dir() or store.root.is_symlink() or not (began := store.load(base)):
        raise ToolError(f"The worktree {name}, or the record of what it began with, is gone.")
    return [edit for edit in store.edits_since(began) if edit.listed and edit.path not in BORROWED]


def merge(lead: Workspace, name: str, changed: list[Edit], *, markers: bool = False) -> list[str]:
    """Bring a worktree's changes over, and return the files in conflict.

    With any conflict, nothing is changed, unless `markers` allows conflict markers. Merging the same changes again does
    nothing.
    """
    ours, theirs = snapshots.of(lead), snapshots.of(workspace_of(lead, name))
    plain: list[Edit] = []
    joined: dict[Path, bytes] = {}
    conflicts: list[str] = []
    for edit in changed:
        target = Path(path_of(lead.root, edit.path))
        now = ours.version(edit.path)
        blocked = _is_blocked(target)
        if same(now, edit.after, any_inode=True):
            continue
        if same(now, edit.before, any_inode=True) and not blocked:
            plain.append(edit)
            continue
        sides = [
            ours.copies.read(now),
            theirs.copies.read(edit.before) if edit.before else b"",
            theirs.copies.read(edit.after),
        ]
        text, clean = (None, False) if blocked or target.is_symlink() else _three_way(sides, name)
        if not clean:
            conflicts.append(edit.path)
        if text is not None:
            joined[target] = text
    if conflicts and not markers:
        return conflicts
    for edit in plain:
        target = Path(path_of(lead.root, edit.path))
        if edit.after and facts(edit.after).by_inode:
            with replacing(target) as draft:
                shutil.copy2(path_of(theirs.root, edit.path), draft, follow_symlinks=False)
        else:
            theirs.copies.restore(edit.after, target)
            if edit.after:  # it is new here, as build tools have to see
                os.utime(target, follow_symlinks=False)
    for target, text in joined.items():
        save(target, text)
    return conflicts


def _is_blocked(target: Path) -> bool:
    """Whether no file can be put at a path, because it is a folder, or a link or a file stands on the way to it."""
    behind_link = target.parent.resolve() != target.parent
    return behind_link or target.is_dir() or any(above.is_file() for above in target.parents)


def _three_way(sides: list[bytes | None], name: str) -> tuple[bytes | None, bool]:
    """Merge ours, the base and theirs line by line. Returns the text, if any, and whether it has no conflict."""
    with tempfile.TemporaryDirectory() as folder:
        for number, side in enumerate(sides):
            if side is None:
                return None, False
            Path(folder, str(number)).write_bytes(side)
        command = ["git", "merge-file", "-p", "-L", "workspace", "-L", "base", "-L", name, "0", "1", "2"]
        merged = subprocess.run(command, cwd=folder, env=GIT, capture_output=True)
    if not 0 <= merged.returncode < 128:  # below that, the status counts the conflicts
        return None, False
    return merged.stdout, merged.returncode == 0
