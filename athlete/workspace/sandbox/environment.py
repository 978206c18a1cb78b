"""The variables that a command gets: only those known to be harmless, since any other may be someone's key."""

import functools
import os
import re
import subprocess
from pathlib import Path

from athlete.workspace.limits import CREDENTIALS, access
from athlete.workspace.paths import Workspace
from athlete.workspace.sandbox.base import Backend, program

PASSED_ON = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|LANG|LANGUAGE|LC_\w+|TZ|(?i:(https?|all|no)_proxy)"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|GIT_SSL_CAINFO|PIP_CERT"
    r"|VIRTUAL_ENV|CONDA_PREFIX|PYENV_(ROOT|VERSION)|NVM_DIR|JAVA_HOME|GOROOT|RUSTUP_HOME"
    r"|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL)"
)
MIRRORS = re.compile(r"(PIP|UV)_INDEX_URL|UV_DEFAULT_INDEX|GOPROXY|(?i:npm_config_registry)")
QUIET = {"TERM": "dumb", "PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "PYTHONUNBUFFERED": "1"}
CACHES = {"XDG_CACHE_HOME": "", "npm_config_cache": "npm", "CARGO_HOME": "cargo", "GOPATH": "go"}
UNDER_HOME = {
    "RUSTUP_HOME": ".rustup",
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "VOLTA_HOME": ".volta",
    "NVM_DIR": ".nvm",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "PYTHONUSERBASE": ".local",
}


def environment(workspace: Workspace, backend: Backend | None) -> dict[str, str]:
    """Return the variables for a command under this back end, or with None for one outside the sandbox."""
    passed = {
        name: value
        for name, value in os.environ.items()
        if PASSED_ON.fullmatch(name) or (MIRRORS.fullmatch(name) and not CREDENTIALS.search(value))
    }
    variables = passed | QUIET | {"TMPDIR": str(workspace.temp)}
    if not backend:
        return variables
    variables |= {name: str(workspace.cache / folder) for name, folder in CACHES.items()} | _git_identity(workspace)
    if backend.namespaces:
        return variables | {"TMPDIR": "/tmp"}
    # Programs give up on a home folder that is denied to them, so they get another, and the way back to toolchains.
    toolchains = {name: str(path) for name, folder in UNDER_HOME.items() if (path := Path.home() / folder).is_dir()}
    return toolchains | variables | {"HOME": str(workspace.cache)}


def _git_identity(workspace: Workspace) -> dict[str, str]:
    """Return the variable that gives git the user's name and email, and none of their other settings.

    They have the lowest rank, so that a repository's own still win.
    """
    if not (git := program("git")) or not (identity := _identity(git, Path.home())):
        return {}
    system = "[include]\npath = /etc/gitconfig\n" if access(workspace.limits(), Path("/etc/gitconfig")) else ""
    return {"GIT_CONFIG_SYSTEM": str(workspace.keep(f"{system}[user]\n{identity}"))}


@functools.cache
def _identity(git: str, home: Path) -> str:
    query = [git, "config", "--global", "--includes", "--get-regexp", r"^user\.(name|email)$"]
    found = subprocess.run(query, cwd="/", capture_output=True, check=False).stdout.decode(errors="replace")
    pairs = re.findall(r"^user\.(name|email) (.*)", re.sub(r'["\\]', r"\\\g<0>", found), re.MULTILINE)
    return "".join(f'{key} = "{value}"\n' for key, value in pairs)
