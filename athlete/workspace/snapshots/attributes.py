"""Reads and restores a file's extended attributes, such as tags and access lists. Python has them on Linux only."""

import contextlib
import os
import sys

KEPT = ("user.", "system.posix_acl_")
"""The others, such as SELinux's labels, are the system's to give."""


def read(path: str) -> str:
    """Return a path's attributes as one text, empty if it has none: `NAME-VALUE` in hex, between commas."""
    return ",".join(f"{os.fsencode(name).hex()}-{value.hex()}" for name, value in sorted(_present(path).items()))


def restore(path: str, text: str) -> None:
    """Give a path the attributes that `read` returned and no others, as far as its file system allows."""
    if sys.platform != "linux":
        return
    pairs = (each.split("-") for each in text.split(",") if each)
    wanted = {os.fsdecode(bytes.fromhex(name)): bytes.fromhex(value) for name, value in pairs}
    for name in _present(path).keys() | wanted.keys():
        with contextlib.suppress(OSError):
            if name in wanted:
                os.setxattr(path, name, wanted[name], follow_symlinks=False)
            else:
                os.removexattr(path, name, follow_symlinks=False)


def _present(path: str) -> dict[str, bytes]:
    if sys.platform != "linux":
        return {}
    try:
        names = os.listxattr(path, follow_symlinks=False)
        return {name: os.getxattr(path, name, follow_symlinks=False) for name in names if name.startswith(KEPT)}
    except OSError:
        return {}
