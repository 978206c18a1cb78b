import os
import subprocess

import pytest

from athlete.settings import sources
from tests.undo.trees import command


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.sandbox(name)) for name in ("bubblewrap", "landlock")])
def shell(request, run, monkeypatch):
    """Do a task of one command, in each sandbox."""
    monkeypatch.setenv("ATHLETE_SANDBOX", request.param)
    return lambda line: run(command(line), "Done.")


@pytest.fixture
def state(project):
    return sources.state_folder(sources.load(project, {}))


@pytest.fixture
def few_copies(monkeypatch):
    """Room for 16 MB of copies, of which a file can take 4."""
    monkeypatch.setattr("athlete.workspace.snapshots.quota.MOST_COPIED", 16 << 20)


@pytest.fixture
def small_disk(project, tmp_path, monkeypatch):
    """The state folder on a disk of its own, of 40 MB."""
    (disk := tmp_path.resolve() / "disk").mkdir()
    if os.geteuid() or subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "none", disk]).returncode:
        pytest.skip("mounting a small disk takes root")
    monkeypatch.setenv("ATHLETE_HOME", str(disk))
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)
