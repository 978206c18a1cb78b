"""What a session may see and change. The file tools and the sandbox both follow these rules."""

import functools
import importlib.util
import os
import sys
from enum import IntEnum
from pathlib import Path

from athlete.settings.sources import PROJECT_FILES, holds_keys, user_file


class Access(IntEnum):
    HIDDEN = 0
    READ = 1
    WRITE = 2


Limits = dict[Path, Access]
"""Real paths, each with what it allows below it. The deepest one decides, and what none covers is hidden."""

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/snap", "/home/linuxbrew"),
    *("/sys", "/run/systemd/resolve", "/mnt/wsl/resolv.conf", "/var/cache/fontconfig"),
)
SYSTEM_SECRETS = ("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private")
TOOLCHAINS = (
    *(".pyenv", ".local/bin", ".local/lib", ".local/share/uv/python", ".local/share/uv/tools", ".local/pipx"),
    *(".nvm", ".volta", ".bun", ".deno/bin", ".local/share/fnm", ".local/share/pnpm", ".npm-global"),
    *(".cargo/bin", ".rustup", "go/bin", ".rbenv", ".sdkman/candidates", ".asdf", ".local/share/mise"),
    *("miniconda3", "miniforge3", "anaconda3", "micromamba"),
)


def access(limits: Limits, real: Path) -> Access:
    return next((limits[path] for path in (real, *real.parents) if path in limits), Access.HIDDEN)


@functools.cache
def machine() -> Limits:
    """The system, the toolchains and the running installation can be read. The keys cannot."""
    home = Path.home().resolve()
    on_path = [Path(entry) for entry in os.get_exec_path() if os.path.isabs(entry)]
    installed = [Path(sys.prefix), Path(sys.base_prefix), *_own_packages()]
    readable = [*map(Path, SYSTEM), *(home / name for name in TOOLCHAINS), *on_path, *installed]
    limits = {real: Access.READ for path in readable if (real := Path(os.path.realpath(path))) != home}
    limits.pop(Path("/"), None)
    return limits | dict.fromkeys([home, *map(Path, SYSTEM_SECRETS), user_file().parent.resolve()], Access.HIDDEN)


def _own_packages() -> list[Path]:
    """Installed from a clone, these lie apart from the other packages, and perhaps inside the workspace."""
    specs = (importlib.util.find_spec(name) for name in ("athlete", "athlete_tools", "athlete_channels"))
    return [Path(folder) for spec in specs if spec for folder in spec.submodule_search_locations or ()]


def project(root: Path) -> Limits:
    """The workspace can be changed, but for what would later run or count outside the sandbox."""
    limits = {root: Access.WRITE, root / ".git": Access.WRITE}  # a mount of its own cannot be swapped for another
    limits |= {root / name: Access.READ for name in (".git/hooks", ".git/config", ".athlete")}
    for file in (root / name for name in PROJECT_FILES):
        if file.is_file() and access(limits, real := file.resolve()):
            limits[real] = Access.HIDDEN if holds_keys(real) else Access.READ
    return limits
