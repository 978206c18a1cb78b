"""Fixtures for workflows."""

import textwrap

import pytest


@pytest.fixture
def define(project):
    (folder := project / "skills/mine").mkdir(parents=True)
    (folder / "SKILL.md").write_text("---\nname: mine\ndescription: Mine.\n---\n")

    def define(text, name="test"):
        (folder / f"{name}.flow.yaml").write_text(textwrap.dedent(text))
        return folder

    return define
