"""What a sandbox's back end is, and the view of the file system that it has to give a command."""

import functools
import os
import shutil
import stat
from collections.abc import Hashable
from pathlib import Path
from typing import NamedTuple, Protocol

from athlete.workspace.limits import Access, AccessRules, access
from athlete.workspace.paths import Workspace

SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin:/home/linuxbrew/.linuxbrew/bin"


class Fingerprint(NamedTuple):
    """Tells the file or folder that stands at a path from any other that stood there, or will."""

    kind: int
    """`stat.S_IFDIR` or the like."""
    device: int
    inode: int
    changed: int
    """Its change time, since a new file can get the inode of a deleted one. 0 where commands may write."""


class View(NamedTuple):
    """What one command may see and change, as the file system stands at one moment."""

    rules: AccessRules
    fingerprints: dict[Path, Fingerprint]
    """For `cwd` and each rule's path that exists. A sandbox holds files, not names, so it is stale if these change."""
    cwd: Path
    temp: Path


class Backend(Hashable, Protocol):
    """One way to confine a command, such as bubblewrap."""

    name: str
    masks: bool
    """Whether it can keep a path inside the workspace read-only or hidden."""
    namespaces: bool
    """Whether commands get a /tmp, a home folder and process ids of their own."""

    def confine(self, view: View, argv: list[str]) -> list[str]:
        """Return the command line that runs `argv` inside. Raises ToolError if this machine lacks what it takes."""


def view_of(workspace: Workspace, cwd: Path) -> View:
    """Work out the rules for a command, and look once at each path that they name."""
    rules = _rules(workspace)
    fingerprints = {}
    for path, granted in ({cwd: Access.WRITE} | rules).items():
        try:
            status = os.lstat(path)
        except OSError:
            continue
        changed = 0 if granted is Access.WRITE else status.st_ctime_ns
        fingerprints[path] = Fingerprint(stat.S_IFMT(status.st_mode), status.st_dev, status.st_ino, changed)
    return View(rules, fingerprints, cwd, workspace.temp)


def _rules(workspace: Workspace) -> AccessRules:
    """Return the limits of the file tools, with the protected paths read-only too."""
    limits = workspace.limits()
    guarded = [*workspace.protected, *workspace.read_only]
    for protected in (Path(os.path.realpath(workspace.root / path)) for path in guarded):
        below = [protected, *(path for path in limits if path.is_relative_to(protected))]
        limits |= {path: min(access(limits, path), Access.READ) for path in below}
    return _with_parents(tuple(limits.items()))


@functools.lru_cache(maxsize=64)
def _with_parents(entries: tuple[tuple[Path, Access], ...]) -> AccessRules:
    """Give the folders around each rule their own.

    A writable one then cannot be renamed, which would carry what it holds out from under its rule. A readable one
    then gets a fingerprint, since Landlock grants it file by file.
    """
    limits = dict(entries)
    around = {folder for path, granted in limits.items() if granted < Access.WRITE for folder in path.parents}
    return limits | {folder: granted for folder in around if (granted := access(limits, folder))}


def program(name: str) -> str | None:
    """Find a program that is to run outside the sandbox. PATH will not do, as it may lead into a workspace."""
    return shutil.which(name, path=SYSTEM_PATH)
