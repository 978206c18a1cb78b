"""Wraps a command in bubblewrap, so that it keeps the workspace's limits and never meets a key."""

import functools
import os
import re
import shutil
from pathlib import Path

from athlete.errors import ToolError
from athlete.settings.language import say
from athlete.workspace.limits import SYSTEM, Access, access
from athlete.workspace.paths import Workspace

PASSED_ON = re.compile(
    r"PATH|HOME|USER|LOGNAME|SHELL|LANG|LANGUAGE|LC_\w+|TZ|(?i:(https?|all|no)_proxy)"
    r"|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS|GIT_SSL_CAINFO|PIP_CERT"
    r"|VIRTUAL_ENV|CONDA_PREFIX|PYENV_(ROOT|VERSION)|NVM_DIR|JAVA_HOME|GOROOT|RUSTUP_HOME"
)


def environment(workspace: Workspace) -> dict[str, str]:
    """Only variables that are known to be harmless, since any other may be someone's key."""
    passed = {name: value for name, value in os.environ.items() if PASSED_ON.fullmatch(name)}
    quiet = {"TERM": "dumb", "PAGER": "cat", "GIT_TERMINAL_PROMPT": "0", "PYTHONUNBUFFERED": "1"}
    caches = {"XDG_CACHE_HOME": "", "npm_config_cache": "npm", "CARGO_HOME": "cargo", "GOPATH": "go"}
    own = {name: str(workspace.cache / folder) for name, folder in caches.items()}
    return passed | quiet | (own if workspace.sandboxed else {})


def confine(workspace: Workspace, argv: list[str], cwd: Path) -> list[str]:
    if not workspace.sandboxed:
        return argv
    if not (bwrap := shutil.which("bwrap")):
        raise ToolError(say("no_sandbox"))
    for folder in (workspace.temp, workspace.cache, workspace.results):
        folder.mkdir(parents=True, exist_ok=True)
    isolation = ["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--cap-drop", "ALL", "--die-with-parent"]
    base = ["--proc", "/proc", "--dev", "/dev", "--bind", str(workspace.temp), "/tmp", *_system_links()]
    return [bwrap, *isolation, *base, *_mounts(workspace), "--chdir", str(cwd), "--", *argv]


def _mounts(workspace: Workspace) -> list[str]:
    limits, arguments = workspace.limits(), []
    for path, granted in sorted(limits.items()):  # a folder sorts before what it holds
        around = access(limits, path.parent)
        if (granted == around != Access.WRITE) or not os.path.exists(path) or path.is_symlink():
            continue
        if granted is not Access.HIDDEN:
            arguments += ["--bind" if granted is Access.WRITE else "--ro-bind", str(path), str(path)]
        elif path.is_dir():
            arguments += ["--tmpfs", str(path)]
        else:
            arguments += ["--ro-bind", "/dev/null", str(path)]
    return [*arguments, "--dir", str(Path.home())]


@functools.cache
def _system_links() -> list[str]:
    """Such as /bin, which is a link to /usr/bin on most systems."""
    return [word for path in SYSTEM if os.path.islink(path) for word in ("--symlink", os.readlink(path), path)]
