"""Walks the files of a workspace, skipping what is hidden or named in .athleteignore."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path

from athlete.workspace.limits import Access
from athlete.workspace.paths import Workspace

IGNORE_FILE = ".athlete/.athleteignore"
PACKAGES = ("node_modules", ".venv")
NEVER_WALKED = frozenset({".git", ".athlete", "__pycache__", *PACKAGES})


def walk(workspace: Workspace, folder: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield every file and link below a folder, with its name in the workspace, shallow ones first.

    Links are not followed.
    """
    hidden = {str(path) for path, access in workspace.limits().items() if access is Access.HIDDEN}
    ignored = ignoring(workspace.root)
    folders = [(str(folder), "" if folder == workspace.root else workspace.name(folder) + "/")]
    for path, prefix in folders:
        with contextlib.suppress(OSError), os.scandir(path) as entries:
            for entry in entries:
                is_folder = entry.is_dir(follow_symlinks=False)
                name = f"{prefix}{entry.name}/" if is_folder else prefix + entry.name
                if entry.name in NEVER_WALKED or entry.path in hidden or ignored(name):
                    continue
                if is_folder:
                    folders.append((entry.path, name))
                else:
                    yield name, entry


def by_products(root: Path) -> Callable[[str], bool]:
    """Return a test of whether a path lies among installed packages, or is named by .athleteignore."""
    ignored = ignoring(root)
    packages = re.compile(rf"(^|/)({'|'.join(map(re.escape, PACKAGES))})/")
    return lambda name: bool(packages.search(name)) or ignored(name)


def ignoring(root: Path) -> Callable[[str], bool]:
    """Return a test of whether .athleteignore names a path."""
    try:
        lines = (root / IGNORE_FILE).read_text("utf-8-sig", "replace").splitlines()
    except OSError:
        return lambda name: False
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(lines).match_file
