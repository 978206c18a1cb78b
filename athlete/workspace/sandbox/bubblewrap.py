"""Bubblewrap: a command gets a file system and process ids of its own, built from the limits."""

import functools
import os
import stat
from pathlib import Path

from athlete.errors import ToolError
from athlete.settings.language import say
from athlete.workspace.limits import SYSTEM, Access, access
from athlete.workspace.sandbox.base import View, program

ISOLATION = ("--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL", "--die-with-parent")


class Bubblewrap:
    name = "bubblewrap"
    masks = True
    namespaces = True

    def confine(self, view: View, argv: list[str]) -> list[str]:
        if not (bwrap := program("bwrap")):
            raise ToolError(say("sandbox_missing"))
        base = ["--proc", "/proc", "--dev", "/dev", "--bind", str(view.temp), "/tmp", *_system_links()]
        return [bwrap, *ISOLATION, *base, *_mounts(view), "--chdir", str(view.cwd), "--", *argv]


def _mounts(view: View) -> list[str]:
    arguments = []
    for path, granted in _borders(tuple(view.rules.items())):
        found = view.fingerprints.get(path)
        if not found or found.kind == stat.S_IFLNK:
            continue
        if granted is not Access.HIDDEN:
            arguments += ["--bind" if granted is Access.WRITE else "--ro-bind", str(path), str(path)]
        elif found.kind == stat.S_IFDIR:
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


@functools.cache
def _system_links() -> list[str]:
    """Return the arguments that make links such as /bin anew. They are read once, as are the rules for the system."""
    arguments = []
    for path in filter(os.path.islink, (*SYSTEM, "/var/run")):  # resolv.conf may link through the last
        arguments += ["--symlink", os.readlink(path), path]
    return arguments
