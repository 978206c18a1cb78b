"""Disarms what a call left in the workspace that would later count outside the sandbox: settings and git hooks.

What exists beforehand is mounted read-only. This covers the rest: new files, new repositories and nested ones.
"""

import contextlib
import os
import re
import subprocess
from collections.abc import Callable, Iterable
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


def disarm(root: Path, changed: Iterable[str], earlier: Callable[[str], bytes | None] = lambda name: None) -> list[str]:
    """Set aside or clean those of the changed files that could run code or change settings, and return their names.

    `earlier` gives a file's content before the call. Git settings that it had then stay.
    """
    disarmed = []
    for name in filter(SENSITIVE.fullmatch, changed):
        with contextlib.suppress(FileNotFoundError):
            if _disarm(root / name, earlier(name) or b""):
                disarmed.append(name)
    return disarmed


def _disarm(file: Path, earlier: bytes) -> bool:
    plain = file.is_file() and not file.is_symlink()
    if file.name.endswith((".sample", SUFFIX)) or (plain and _harmless(file)):
        return False
    if plain and file.name == "config" and (unsafe := _unsafe_settings(file.read_bytes())) is not None:
        unsafe -= _unsafe_settings(earlier) or set()
        for key, _ in unsafe:
            Path(f"{file}.lock").unlink(missing_ok=True)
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


def _unsafe_settings(text: bytes) -> set[tuple[str, str]] | None:
    """Return the keys and values in a git config that are not known to be harmless. None if git cannot read it."""
    listed = _git_config("-", "--list", "--null", "--no-includes", text=text)
    if listed.returncode:
        return None
    unsafe = set()
    for entry in os.fsdecode(listed.stdout).split("\0"):
        key, _, value = entry.partition("\n")
        if entry and not HARMLESS_GIT_SETTING.fullmatch(key):
            unsafe.add((key, value))
    return unsafe


def _git_config(file: Path | str, *arguments: str, text: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    command = ["git", "config", "--file", str(file), *arguments]
    return subprocess.run(command, input=text, cwd="/", capture_output=True, check=False)
