"""The Python that commands get: a virtual environment for each workspace, with Athlete's libraries behind it.

`pip install` writes to that environment alone. Athlete's own can only be read.
"""

import contextlib
import functools
import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path
from types import SimpleNamespace

from athlete.workspace.paths import Workspace, key_of
from athlete.workspace.sandbox.base import program

LIBRARIES = ("pandas", "matplotlib", "openpyxl", "python-docx", "python-pptx", "pypdf", "Pillow")
PROGRAMS = ("python", "python3", "pip", "pip3")
PROJECT_ENVIRONMENT = ".venv"
ACTIVATED = ("VIRTUAL_ENV", "CONDA_PREFIX")
# It installs for the `python` that the command would run, which may be that of a project's environment without pip.
PIP = '-m pip --disable-pip-version-check --python "$(command -v python)"'


def with_python(variables: dict[str, str], workspace: Workspace, cwd: Path) -> dict[str, str]:
    """Return a command's variables with its Python on PATH. This makes the workspace's environment, so it blocks.

    The project's own environment comes first, then one that the user had activated, then the workspace's.
    """
    activated = {name: variables[name] for name in ACTIVATED if _is_the_users(variables.get(name))}
    others = {name: value for name, value in variables.items() if name not in ACTIVATED}
    if project := _project_environment(workspace, cwd):
        activated = {"VIRTUAL_ENV": str(project)}
    first = project or cwd / PROJECT_ENVIRONMENT  # the command may be about to make it
    environments = dict.fromkeys(map(str, [first, *activated.values(), _workspace_environment(workspace)]))
    folders = [f"{folder}/bin" for folder in environments]
    return others | activated | {"PATH": os.pathsep.join([*folders, variables.get("PATH", os.defpath)])}


def own_files(workspace: Workspace) -> set[Path]:
    """Return the files that the workspace's environment is made with. Each is a link or a few lines."""
    folder = workspace.cache / _name()
    programs = (*PROGRAMS, f"python{sysconfig.get_python_version()}", *_inherited_programs())
    settings = {folder / "pyvenv.cfg", folder / "matplotlibrc", _path_file(str(folder))}
    return settings | {folder / "bin" / name for name in programs}


def _path_file(environment: str) -> Path:
    return Path(sysconfig.get_path("purelib", "venv", {"base": environment}), "athlete.pth")


def _is_the_users(environment: str | None) -> bool:
    """Whether an activated environment is one to work in: not Athlete's own, nor the base that conda always opens."""
    if not environment or os.path.realpath(environment) == os.path.realpath(sys.prefix):
        return False
    return not os.path.isdir(f"{environment}/condabin")


def _project_environment(workspace: Workspace, cwd: Path) -> Path | None:
    """Return the nearest `.venv`, from the command's folder up to the workspace's."""
    for folder in (cwd, *cwd.parents):
        if os.path.exists(f"{folder}/{PROJECT_ENVIRONMENT}/bin/python"):
            return folder / PROJECT_ENVIRONMENT
        if workspace.root not in folder.parents:
            break
    return None


def _workspace_environment(workspace: Workspace) -> Path:
    """Return the workspace's environment, and make it if it is missing.

    Commands can put links anywhere in the cache, so it is built where they cannot write, and moved in whole.
    """
    folder = workspace.cache / _name()
    if not os.path.lexists(folder):
        # Another session may be first. Or the disk is full, and the command that is to free it must still run.
        with contextlib.suppress(OSError), tempfile.TemporaryDirectory(dir=workspace.cache.parent) as drafts:
            _Builder(folder).create(f"{drafts}/python")
            os.rename(f"{drafts}/python", folder)
    return folder


@functools.cache
def _name() -> str:
    """Name the environment after the installation that it is tied to. After a move or a new Python, another is made."""
    installation = Path(f"{os.path.realpath(sys.executable)}:{sysconfig.get_path('purelib')}")
    return f"python-{key_of(installation)[:8]}"


class _Builder(venv.EnvBuilder):
    """Builds an environment that will be moved to `destination`."""

    def __init__(self, destination: Path) -> None:
        super().__init__(system_site_packages=True, symlinks=True)
        self.destination = destination

    def setup_scripts(self, context: SimpleNamespace) -> None:
        """Write pip, and the programs of Athlete's libraries, which pip takes for installed. There is no `activate`."""
        python = shlex.quote(f"{self.destination}/bin/python")
        for name, arguments in (_inherited_programs() | {"pip": PIP, "pip3": PIP}).items():
            script = Path(context.bin_path, name)
            script.write_bytes(os.fsencode(f'#!/bin/sh\nexec {python} {arguments} "$@"\n'))
            script.chmod(0o755)

    def post_setup(self, context: SimpleNamespace) -> None:
        """Put Athlete's libraries behind what will be installed, and give matplotlib a font for Chinese."""
        lines = list(dict.fromkeys(map(sysconfig.get_path, ("purelib", "platlib"))))
        if font := _chinese_font():
            Path(context.env_dir, "matplotlibrc").write_text(f"font.family: sans-serif, {font}\n", encoding="utf-8")
            lines.append("import os, sys; os.environ.setdefault('MATPLOTLIBRC', sys.prefix)")
        _path_file(context.env_dir).write_bytes(os.fsencode("\n".join(lines) + "\n"))


@functools.cache
def _inherited_programs() -> dict[str, str]:
    """Return the programs that came with Athlete's libraries, such as alembic, each with its script, quoted."""
    from importlib.metadata import entry_points

    folder = Path(sysconfig.get_path("scripts"))
    names = entry_points(group="console_scripts").names - {"athlete"}
    return {name: shlex.quote(str(folder / name)) for name in names if (folder / name).is_file()}


@functools.cache
def _chinese_font() -> str:
    """Return the family of the system's font for Chinese. The user's own fonts are out of a command's sight."""
    if not (fc_match := program("fc-match")):
        return ""
    query = [fc_match, "--format", "%{family[0]}\n%{lang}", "sans-serif:lang=zh-cn"]
    found = subprocess.run(query, env={}, cwd="/", capture_output=True, check=False).stdout.decode(errors="replace")
    family, _, languages = found.partition("\n")
    return family if "zh-cn" in languages.split("|") else ""
