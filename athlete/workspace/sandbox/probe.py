"""Shows by trial that a back end runs commands on this machine and keeps the keys from them."""

import functools
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from athlete.errors import ToolError
from athlete.settings.language import say
from athlete.settings.sources import user_file
from athlete.workspace.limits import Access
from athlete.workspace.paths import Workspace
from athlete.workspace.sandbox.base import Backend, view_of

SECONDS = 20
TRIAL = 'echo > made || exit; for file; do if (: < "$file") 2>/dev/null; then echo "$file"; fi; done'


def why_unusable(backend: Backend, workspace: Workspace) -> str | None:
    """Return why this back end cannot be used for this workspace as it is now, or None if it can."""
    try:
        failure = _trial(backend)
    except subprocess.TimeoutExpired:
        return say("doctor_timeout", seconds=SECONDS)
    except (ToolError, OSError) as error:
        return str(error)
    if failure or backend.masks:
        return failure
    # Athlete's own installation counts too: code that a command put there would later run with the keys.
    hidden = [path for path, granted in workspace.limits().items() if granted is Access.HIDDEN] + [Path(sys.prefix)]
    exposed = next((path for path in hidden if path.is_relative_to(workspace.root) and os.path.lexists(path)), None)
    return say("sandbox_exposes", path=exposed) if exposed else None


@functools.cache
def _trial(backend: Backend) -> str | None:
    """Run a command that looks for keys, in a folder of its own, and return what went wrong, if anything.

    An error that this raises may be a passing one, and so is not remembered.
    """
    with tempfile.TemporaryDirectory() as folder:
        state = Path(folder).resolve()
        workspace = Workspace(state / "workspace", state, "probe")
        for each in (workspace.root, workspace.temp):
            each.mkdir(parents=True)
        (decoy := state / "key").touch()
        keys = [str(decoy), str(user_file())]
        if not backend.namespaces:
            keys.append(f"/proc/{os.getpid()}/environ")
        argv = backend.confine(view_of(workspace, workspace.root), ["/bin/sh", "-c", TRIAL, "sh", *keys])
        reading, writing = os.pipe()  # Landlock's launcher ends the command once its input closes
        with open(reading) as stdin, open(writing, "w"):
            ran = subprocess.run(argv, cwd=workspace.root, env={}, stdin=stdin, capture_output=True, timeout=SECONDS)
        if ran.returncode or not (workspace.root / "made").exists():
            return os.fsdecode(ran.stderr).strip().rpartition("\n")[2] or f"exit status {ran.returncode}"
        return say("sandbox_exposes", path=os.fsdecode(ran.stdout).splitlines()[0]) if ran.stdout else None
