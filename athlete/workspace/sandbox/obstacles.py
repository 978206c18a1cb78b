"""Tells from a command's output which paths the sandbox kept from it."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from athlete.workspace.limits import Access, access
from athlete.workspace.paths import TMP, Workspace

TAIL = 4000  # characters of output, at whose end the errors are
MISSING = re.compile(r"no such file|ENOENT|does not exist|没有那个文件", re.IGNORECASE)
DENIED = re.compile(
    r"read-only file system|permission denied|resource busy|只读文件系统|权限不够|资源忙", re.IGNORECASE
)
PATH = re.compile(r"""['"‘“](/[^'"’”\0]+)['"’”]|(?<!\S)(/[^\s:'"\0]+)""")
PROVIDED = (Path("/proc"), Path("/dev"))


class Obstacles(NamedTuple):
    """The paths, as the output names them."""

    hidden: list[str]
    read_only: list[str]


def met(workspace: Workspace, output: str, *, owner: bool) -> Obstacles:
    """Return the paths in the output's errors that lie beyond the limits.

    A guest must not learn what exists outside. So they are told of a hidden path whether or not it does, and nothing
    of /tmp, where a missing file is most likely one of their own.
    """
    found = Obstacles([], [])
    if not (errors := [line for line in output[-TAIL:].splitlines() if DENIED.search(line) or MISSING.search(line)]):
        return found
    rules = workspace.limits()
    for line in errors:
        denied = bool(DENIED.search(line))
        for name in (quoted or bare for quoted, bare in PATH.findall(line)):
            if name in found.hidden or name in found.read_only:
                continue
            path = Path(os.path.realpath(name) if owner else os.path.normpath(name))
            granted = access(rules, path)
            if granted is Access.HIDDEN and not any(map(path.is_relative_to, PROVIDED)):
                if denied or (_is_on_the_machine(path) if owner else not path.is_relative_to(TMP)):
                    found.hidden.append(name)
            elif granted is Access.READ and denied and not _is_the_speaker(name, line):
                found.read_only.append(name)
    return found


def _is_on_the_machine(path: Path) -> bool:
    """Whether a path exists, or the folder that it was to be made in. Every command has a /tmp, so that is no sign."""
    return os.path.lexists(path) or (path.parent != TMP and os.path.isdir(path.parent))


def _is_the_speaker(name: str, line: str) -> bool:
    """Whether a path is that of the program which complains, as in `/bin/bash: line 1: ...`."""
    return line.startswith(f"{name}:") and line.count(":") > 1
