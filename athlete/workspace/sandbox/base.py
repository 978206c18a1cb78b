"""What a back end is, and the rules that it is given."""

import contextlib
import functools
import os
import shutil
from collections.abc import Hashable
from pathlib import Path
from typing import Protocol

from athlete.workspace.limits import Access, AccessRules, access
from athlete.workspace.paths import Workspace

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin:/home/linuxbrew/.linuxbrew/bin"


class Backend(Hashable, Protocol):
    name: str
    masks: bool
    """Whether it can keep a path inside the workspace read-only or hidden."""
    namespaces: bool
    """Whether commands get a /tmp, a home folder and process ids of their own."""

    def confine(self, workspace: Workspace, argv: list[str], cwd: Path) -> list[str]:
        """The command line that runs `argv` inside. Raises ToolError if this machine lacks what it takes."""


def rules(workspace: Workspace) -> AccessRules:
    """The limits of the file tools, with the protected paths read-only too."""
    limits, guarded = workspace.limits(), [*workspace.protected, *workspace.read_only]
    for protected in (Path(os.path.realpath(workspace.root / path)) for path in guarded):
        below = [protected, *(path for path in limits if path.is_relative_to(protected))]
        limits |= {path: min(access(limits, path), Access.READ) for path in below}
    return _pinned(tuple(limits.items()))


@functools.lru_cache(maxsize=64)
def _pinned(entries: tuple[tuple[Path, Access], ...]) -> AccessRules:
    """Give the folders around each rule their own.

    A writable one then cannot be renamed, which would carry what it holds out from under its rule. A readable one is
    then part of the `ground`, since Landlock grants it file by file.
    """
    limits = dict(entries)
    around = {folder for path, granted in limits.items() if granted < Access.WRITE for folder in path.parents}
    return limits | {folder: granted for folder in around if (granted := access(limits, folder))}


def ground(workspace: Workspace, cwd: Path) -> list[tuple[int, int, int]]:
    """What stands at each rule's path. A sandbox holds on to files, not names, so it is stale once this changes."""
    found = []
    for path, granted in [*rules(workspace).items(), (cwd, Access.WRITE)]:
        with contextlib.suppress(OSError):
            seen = os.lstat(path)  # the time counts, since a new file can get the number of a deleted one
            found.append((seen.st_dev, seen.st_ino, 0 if granted is Access.WRITE else seen.st_ctime_ns))
    return found


def program(name: str) -> str | None:
    """Find a program that is to run outside the sandbox. PATH will not do, as it may lead into a workspace."""
    return shutil.which(name, path=SYSTEM_PATH)
