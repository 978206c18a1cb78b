from dataclasses import replace

import pytest

from athlete.workspace.paths import Workspace

LINUX = [pytest.param(name, marks=pytest.mark.sandbox(name)) for name in ("bubblewrap", "landlock")]


@pytest.fixture
def workspace(home, project):
    return Workspace(project, home / "state", "s")


@pytest.fixture(params=LINUX)
def confined(request, workspace):
    return replace(workspace, sandbox=request.param)
