"""Disarms what a call left in the workspace that would later count outside the sandbox: settings and git hooks.

What exists beforehand is mounted read-only. This covers the rest: new files, new repositories and nested ones.
"""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

SUFFIX = ".refused"
SENSITIVE = re.compile(
    r"(.*/)?(\.env|\.git|\.athlete(/[^/]+)?|\.git/(.*/)?(config|config\.worktree|commondir|hooks(/[^/]+)?))"
)
HARMLESS_GIT_SETTING = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf)"
    r"|user\.(name|email)|init\.defaultbranch|extensions\.(objectformat|refstorage)|commit\.gpgsign|pull\.rebase"
    r"|remote\..+\.(url|fetch|promisor|partialclonefilter)|branch\..+\.(remote|merge)|submodule\..+\.(url|active)"
)


def disarm(root: Path, changed: Iterable[str]) -> list[str]:
    """Returns the names of the files that were set aside or cleaned."""
    disarmed = []
    for name in filter(SENSITIVE.fullmatch, changed):
        with contextlib.suppress(FileNotFoundError):
            if _disarm(root / name):
                disarmed.append(name)
    return disarmed


def _disarm(file: Path) -> bool:
    plain = file.is_file() and not file.is_symlink()
    if file.name.endswith((".sample", SUFFIX)) or (plain and _harmless(file)):
        return False
    if plain and file.name == "config" and (unsafe := _unsafe_settings(file)) is not None:
        for key in unsafe:
            _git_config(file, "--unset-all", key)
        return bool(unsafe)
    os.replace(file, f"{file}{SUFFIX}")
    return True


def _harmless(file: Path) -> bool:
    if file.stat().st_size > 1 << 20:
        return False
    text = file.read_bytes().strip()
    match file.name:
        case ".env":
            return not re.search(rb"ATHLETE_|MINERU_", text)
        case ".git":  # a submodule or a worktree, whose real folder is watched as well
            target = (file.parent / os.fsdecode(text.removeprefix(b"gitdir: "))).resolve()
            return bool(re.search(r"/\.git/(modules|worktrees)/[^/]", str(target)))
        case "commondir":
            return text == b"../.." and file.parents[1].name == "worktrees"
        case _:
            return False


def _unsafe_settings(file: Path) -> set[str] | None:
    listed = _git_config(file, "--list", "--name-only")
    keys = os.fsdecode(listed.stdout).splitlines()
    return None if listed.returncode else {key for key in keys if not HARMLESS_GIT_SETTING.fullmatch(key)}


def _git_config(file: Path, *arguments: str) -> subprocess.CompletedProcess[bytes]:
    Path(f"{file}.lock").unlink(missing_ok=True)
    return subprocess.run(["git", "config", "--file", file, *arguments], cwd="/", capture_output=True, check=False)
