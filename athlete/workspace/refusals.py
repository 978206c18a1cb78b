"""Puts back what a call had no right to change. It may have been the user who did, so nothing is thrown away."""

import contextlib
import secrets
from collections.abc import Iterable
from pathlib import Path

from athlete.settings.language import say, some
from athlete.workspace import snapshots
from athlete.workspace.commands import hook_guard
from athlete.workspace.limits import Access
from athlete.workspace.paths import Workspace
from athlete.workspace.snapshots import Edit, Snapshot
from athlete.workspace.snapshots.running import Change
from athlete.workspace.snapshots.versions import path_of, same, unkept

FOLDER = "refused"
"""The folder of a session's scratch that holds what was put back."""


def locked(workspace: Workspace) -> tuple[str, ...]:
    """The paths inside the workspace that no call may change, each with a closing slash."""
    inside = {path: granted for path, granted in workspace.limits().items() if workspace.root in path.parents}
    return tuple(f"{workspace.name(path)}/" for path, granted in inside.items() if granted < Access.WRITE)


def without_masked(workspace: Workspace, edits: list[Edit], before: Snapshot) -> list[Edit]:
    """Leave out the edits at paths that the sandbox kept from the command. Only the user can have made those."""
    guarded = (*locked(workspace), *(f"{workspace.name(path)}/" for path in workspace.protected))
    masked = tuple(path for path in guarded if before.get(path) or before.get(path[:-1]))
    return [edit for edit in edits if not f"{edit.path}/".startswith(masked)]


def put_back(workspace: Workspace, edits: list[Edit], approved: bool) -> Change:
    """Undo the edits that the call had no right to make, and disarm the hooks and settings that it planted.

    Returns the names of those files, and what to tell the user about them.
    """
    copies = snapshots.of(workspace).copies
    closed = locked(workspace)
    folder = workspace.scratch / FOLDER / secrets.token_hex(3)
    files = {edit.path: edit for edit in edits if not (edit.of_folder or same(edit.before, edit.after))}

    def is_barred(edit: Edit) -> bool:
        if f"{edit.path}/".startswith(closed):
            return True
        strayed = not (edit.of_git or edit.ignored) and workspace.forbids(edit.path)
        return not edit.in_doubt and (strayed or (not approved and workspace.protects(edit.path)))

    def restore(edit: Edit) -> bool:
        with contextlib.suppress(OSError):
            copies.restore(edit.after, Path(path_of(folder, edit.path)))
            copies.restore(edit.before, Path(path_of(workspace.root, edit.path)))
            return True
        return False

    # A new file without a copy stays, since it could not be kept. New settings and hooks are renamed further down.
    due = [edit for edit in files.values() if is_barred(edit) and (edit.before or not _stays(edit))]
    restored = [edit.path for edit in due if restore(edit)]
    rest = {path: files[path] for path in sorted(files.keys() - set(restored)) if files[path].after}
    disarmed = hook_guard.disarm(workspace.root, rest, lambda name: copies.read(rest[name].before))
    renamed = [name for name in disarmed if not (workspace.root / name).exists() and not rest[name].before]
    for name in set(disarmed).difference(renamed):  # a changed hook, or git's settings
        if rest[name].before:
            restore(rest[name])
        else:
            with contextlib.suppress(OSError):
                copies.restore(rest[name].after, Path(path_of(folder, name)))
        restored.append(name)
    return Change(refused=(*restored, *renamed), notices=tuple(_notices(restored, renamed, folder)))


def _stays(edit: Edit) -> bool:
    return unkept(edit.after) or bool(hook_guard.SENSITIVE.fullmatch(edit.path))


def _notices(restored: list[str], renamed: list[str], folder: Path) -> Iterable[str]:
    if restored:
        yield say("put_back" if folder.exists() else "brought_back", files=some(restored, 10, ", "), folder=folder)
    if renamed:
        yield say("set_aside", files=some(renamed, 10, ", "), suffix=hook_guard.SUFFIX)
