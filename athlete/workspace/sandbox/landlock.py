"""Landlock: needs no namespaces, so it works in containers. It can only grant, and each grant covers all below it."""

import contextlib
import os
import sys
from collections.abc import Iterator
from pathlib import Path

from athlete.errors import ToolError
from athlete.settings.language import say
from athlete.workspace.limits import Access, AccessRules, access
from athlete.workspace.sandbox.base import View

# Both are fixed at the start: Athlete may be installed in the workspace, where a command could replace them.
PYTHON = os.path.realpath(sys.executable)
LAUNCHER = Path(__file__).with_name("launcher.py").read_text()

OLDEST_ABI = 3  # before Linux 6.2, any file could be truncated
DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "shm")
ALWAYS = ("read:/proc", "listen:/tmp", *(f"use:/dev/{name}" for name in DEVICES))


class Landlock:
    name = "landlock"
    masks = False
    namespaces = False

    def confine(self, view: View, argv: list[str]) -> list[str]:
        if (version := abi()) < OLDEST_ABI:
            raise ToolError(say("no_landlock"))
        granted = [*_grants(view.rules), *ALWAYS]
        sockets = "closed" if _service_in_reach() else "open"
        return [PYTHON, "-I", "-S", "-c", LAUNCHER, str(version), sockets, *granted, "--", *argv]


def abi() -> int:
    """Return the kernel's version of Landlock. It is below 1 if there is none."""
    import ctypes

    return int(ctypes.CDLL(None).syscall(444, None, 0, 1)) if sys.platform == "linux" else 0


def _grants(limits: AccessRules) -> Iterator[str]:
    """Yield the launcher's argument for each path.

    A readable folder with something hidden is granted piece by piece.
    """
    mixed: set[Path] = set()
    for path, granted in limits.items():
        if granted is Access.HIDDEN and os.path.lexists(path):
            mixed.update(path.parents)

    def readable(path: Path) -> Iterator[str]:
        if path not in mixed:
            yield f"read:{path}"
            return
        with contextlib.suppress(OSError):
            for child in path.iterdir():
                if child not in limits:
                    yield from readable(child)

    for path, granted in limits.items():
        if granted is Access.WRITE:
            yield f"write:{path}"
        elif granted and access(limits, path.parent) is not Access.WRITE:
            yield from readable(path)


def _service_in_reach() -> bool:
    """Whether this user has a socket through which anything can be run outside the sandbox."""
    own = os.environ.get("XDG_RUNTIME_DIR") or f"/run/user/{os.getuid()}"
    names = ("bus", "systemd/private", "docker.sock", "podman/podman.sock", "containerd/containerd.sock")
    sockets = [f"{folder}/{name}" for folder in (own, "/run") for name in names]
    return any(os.access(path, os.W_OK) for path in (*sockets, f"/tmp/tmux-{os.getuid()}/default"))
