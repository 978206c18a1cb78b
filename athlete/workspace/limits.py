"""What a session may see and change. The file tools and the sandbox both follow these rules."""

import contextlib
import functools
import importlib.util
import os
import re
import sys
from enum import IntEnum
from itertools import chain
from pathlib import Path

from athlete.settings.sources import MCP_FILE, PROJECT_FILES, holds_keys, user_file


class Access(IntEnum):
    """What may be done below a path. Each level includes those before it."""

    HIDDEN = 0
    READ = 1
    WRITE = 2


AccessRules = dict[Path, Access]
"""Real paths, each with what it allows below it. The deepest one decides, and what none covers is hidden."""

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/nix", "/snap", "/home/linuxbrew"),
    *("/sys", "/var/cache/fontconfig"),
    *("/run/systemd/resolve", "/run/resolvconf/resolv.conf", "/run/NetworkManager/resolv.conf", "/mnt/wsl/resolv.conf"),
    *("/var/lib/libreoffice", "/var/spool/libreoffice"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot/Cryptexes", "/Applications"),
    *("/Library/Apple", "/Library/Developer", "/Library/Fonts", "/Library/Frameworks", "/Library/Java"),
    *("/private/var/db/timezone", "/private/var/db/dyld", "/private/var/select"),
)
RESOLVER = Path("/etc/resolv.conf")
"""It can be read wherever it links to. SYSTEM has the usual places, as the link may change with the network."""
SYSTEM_SECRETS = (
    *("/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private"),
    *("/etc/apt/auth.conf", "/etc/apt/auth.conf.d", "/etc/NetworkManager", "/etc/wireguard"),
)
TOOLCHAINS = (
    *(".pyenv", ".local/bin", ".local/lib", ".local/share/uv/python", ".local/share/uv/tools", ".local/pipx"),
    *(".nvm", ".volta", ".bun", ".deno/bin", ".local/share/fnm", ".local/share/pnpm", ".npm-global"),
    *(".cargo/bin", ".rustup", "go/bin", ".rbenv", ".sdkman/candidates", ".asdf", ".local/share/mise"),
    *("miniconda3", "miniforge3", "anaconda3", "micromamba"),
)
PROGRAM_FOLDERS = ("bin", "sbin", ".bin", "shims", "condabin")
"""Other folders on PATH, such as ~/Downloads, hold more than programs."""
TOOL_SETTINGS = ("pip.conf", "npmrc", ".npmrc", "etc/npmrc", ".condarc", "conda/.condarc", "uv/uv.toml", "gitconfig")
OTHER_TOOL_SETTINGS = ("/etc/environment", "/etc/xdg/pip/pip.conf", "/usr/local/etc/npmrc", "/opt/conda/.condarc")
FORMER_LOGIN = ".athlete/weixin/credentials.json"  # where Athlete 0.0.7 leaves WeChat's token
CREDENTIALS = re.compile(r"://[^/\s]+@|/t/[\w-]+/|(_auth|token|password|secret|key|extraheader)\s*[=:]", re.IGNORECASE)


def access(limits: AccessRules, real: Path) -> Access:
    """Return what the rules allow at a real path."""
    return next((limits[path] for path in chain([real], real.parents) if path in limits), Access.HIDDEN)


@functools.cache
def machine() -> AccessRules:
    """Return the rules that hold in every workspace.

    The system, the toolchains and the running installation can be read. The keys cannot.
    """
    home = Path.home().resolve()
    on_path = [path for path in map(Path, os.get_exec_path()) if path.is_absolute() and path.name in PROGRAM_FOLDERS]
    installed = [Path(sys.prefix), Path(sys.base_prefix), *_own_packages()]
    readable = [*map(Path, SYSTEM), RESOLVER, *(home / name for name in TOOLCHAINS), *on_path, *installed]
    limits = {real: Access.READ for real in map(_real, readable) if real not in (home, Path("/"), home.parent)}
    prefixes = {*filter(os.path.isdir, limits), *(folder.parent for folder in on_path)}
    settings = [*OTHER_TOOL_SETTINGS, *(f"{prefix}/{name}" for prefix in prefixes for name in TOOL_SETTINGS)]
    secrets: list[Path | str] = [home, *SYSTEM_SECRETS, user_file().parent, *filter(_holds_credentials, settings)]
    return limits | dict.fromkeys(map(_real, secrets), Access.HIDDEN)


def _real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def _holds_credentials(file: str) -> bool:
    """Whether a tool's settings file has a key in it. If not it stays readable, as it may name the mirror to use."""
    with contextlib.suppress(OSError):
        return os.path.isfile(file) and bool(CREDENTIALS.search(Path(file).read_text(errors="replace")))
    return False


def _own_packages() -> list[Path]:
    """Return the folders of Athlete's code. Installed from a clone, they may lie inside the workspace."""
    specs = (importlib.util.find_spec(name) for name in ("athlete", "athlete_tools", "athlete_channels"))
    return [Path(folder) for spec in specs if spec for folder in spec.submodule_search_locations or ()]


def project(root: Path) -> AccessRules:
    """Return the rules in a workspace: all can be changed, but what would later run or count outside the sandbox."""
    limits = dict(_always(root))
    for name in (*PROJECT_FILES, MCP_FILE, FORMER_LOGIN):
        if os.path.isfile(f"{root}/{name}") and access(limits, real := (root / name).resolve()):
            limits[real] = Access.READ if name in PROJECT_FILES and not holds_keys(real) else Access.HIDDEN
    return limits


@functools.lru_cache(maxsize=256)
def _always(root: Path) -> AccessRules:
    limits = {root: Access.WRITE, root / ".git": Access.WRITE}  # a mount of its own cannot be swapped for another
    return limits | {root / name: Access.READ for name in (".git/hooks", ".git/config", ".athlete")}
