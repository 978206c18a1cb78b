"""Bubblewrap: a command gets a file system and process ids of its own, built from the limits."""

import functools
import os
from pathlib import Path

from athlete.errors import ToolError
from athlete.settings.language import say
from athlete.workspace.limits import SYSTEM, Access, AccessRules, access
from athlete.workspace.paths import Workspace
from athlete.workspace.sandbox.base import program, rules

ISOLATION = ("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL", "--die-with-parent")


class Bubblewrap:
    name = "bubblewrap"
    masks = True
    namespaces = True

    def confine(self, workspace: Workspace, argv: list[str], cwd: Path) -> list[str]:
        if not (bwrap := program("bwrap")):
            raise ToolError(say("sandbox_missing"))
        base = ["--proc", "/proc", "--dev", "/dev", "--bind", str(workspace.temp), "/tmp", *_system_links()]
        return [bwrap, *ISOLATION, *base, *_mounts(rules(workspace)), "--chdir", str(cwd), "--", *argv]


def _mounts(limits: AccessRules) -> list[str]:
    arguments = []
    for path, granted in _borders(tuple(limits.items())):
        if not os.path.exists(path) or path.is_symlink():
            continue
        if granted is not Access.HIDDEN:
            arguments += ["--bind" if granted is Access.WRITE else "--ro-bind", str(path), str(path)]
        elif path.is_dir():
            arguments += ["--tmpfs", str(path)]
        else:
            arguments += ["--ro-bind", "/dev/null", str(path)]
    return [*arguments, "--dir", str(Path.home())]


@functools.lru_cache(maxsize=64)
def _borders(entries: tuple[tuple[Path, Access], ...]) -> list[tuple[Path, Access]]:
    """The rules that need a mount. A folder comes before what it holds."""
    limits = dict(entries)
    return [
        (path, granted)
        for path, granted in sorted(entries)
        if granted is Access.WRITE or granted != access(limits, path.parent)
    ]


def _system_links() -> list[str]:
    """Such as /bin, which is a link to /usr/bin on most systems."""
    return [word for path in SYSTEM if os.path.islink(path) for word in ("--symlink", os.readlink(path), path)]
