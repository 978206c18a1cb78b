"""Commands have a Python with libraries, and what they install lasts for their workspace alone."""

import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest

from athlete.workspace.commands import processes

pytestmark = pytest.mark.slow

GREET = "python -c 'import greeting; print(greeting.WORD)'"
INSTALL = "pip install -q --no-index *.whl"
PREFIX = "python3 -c 'import sys; print(sys.prefix)'"
CHART = """
import logging, warnings
warnings.simplefilter("error")  # such as that of a missing glyph
import docx, openpyxl, pandas, PIL, pptx, pypdf
pandas.Series({"华北": 3, "华南": -5}).plot.bar(title="销售额").figure.savefig("chart.png")
"""


async def output(workspace, command, **options):
    return (await processes.run(workspace, command, 120, **options)).output.strip()


def put_wheel(folder, name="greeting"):
    with zipfile.ZipFile(folder / f"{name}-99-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}/__init__.py", "WORD = 'hello'\ndef main(): print(WORD)")
        wheel.writestr(f"{name}-99.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 99\n")
        wheel.writestr(f"{name}-99.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{name}-99.dist-info/entry_points.txt", f"[console_scripts]\ngreet = {name}:main\n")
        wheel.writestr(f"{name}-99.dist-info/RECORD", "")


def make_environment(folder):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    return folder


async def test_the_libraries_are_there_and_a_chart_shows_chinese(confined, project):
    if not subprocess.run("fc-list :lang=zh-cn", shell=True, capture_output=True).stdout:
        pytest.skip("no font for Chinese is installed")
    (project / "chart.py").write_text(CHART, encoding="utf-8")
    assert await output(confined, "python3 chart.py") == ""
    assert (project / "chart.png").read_bytes().startswith(b"\x89PNG")


async def test_an_install_lasts_for_its_workspace_alone(confined, project, home):
    put_wheel(project)
    await output(confined, INSTALL)
    assert await output(replace(confined, session="later"), f"{GREET}; greet") == "hello\nhello"
    (home / "other").mkdir()
    assert "ModuleNotFoundError" in await output(replace(confined, root=home / "other"), GREET)
    assert "hello" not in await output(confined, f"{GREET}; greet", outside=True)


async def test_another_version_of_a_library_leaves_athletes_alone_even_with_no_sandbox(workspace, project):
    unconfined = replace(workspace, sandbox="off")
    put_wheel(project, "pypdf")
    assert (await output(unconfined, f"{INSTALL}; python -c 'import pypdf; print(pypdf.WORD)'")).endswith("hello")
    assert subprocess.run([sys.executable, "-c", "from pypdf import PdfReader"]).returncode == 0


async def test_the_projects_environment_wins_and_pip_installs_there_though_it_has_none(confined, project):
    make_environment(project / ".venv")
    (project / "src").mkdir()
    put_wheel(project / "src")
    found = await output(confined, f"{INSTALL} 2>/dev/null; {PREFIX}; {GREET}", cwd=project / "src")
    assert found.splitlines() == [str(project / ".venv"), "hello"]
    assert list(project.glob(".venv/lib/*/site-packages/greeting"))


async def test_an_environment_that_the_user_activated_wins_but_not_athletes_own(confined, project, monkeypatch):
    monkeypatch.setenv("VIRTUAL_ENV", str(make_environment(project / "env")))
    assert await output(confined, PREFIX) == str(project / "env")
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    assert (await output(confined, f"echo $VIRTUAL_ENV; {PREFIX}")).startswith(str(confined.cache))


async def test_a_deleted_environment_comes_back_and_a_link_in_its_place_is_not_followed(confined, home):
    prefix = await output(confined, PREFIX)
    await output(confined, f"rm -r {prefix}")
    assert await output(confined, PREFIX) == prefix
    (home / "private").mkdir()
    await output(confined, f"rm -r {prefix}; ln -s {home}/private {prefix}")
    await output(confined, "true")
    assert not list((home / "private").iterdir())


async def test_pip_installs_into_an_environment_that_the_same_command_made(confined, project):
    put_wheel(project)
    await output(confined, f"python -m venv --without-pip .venv && {INSTALL}")
    assert await output(confined, GREET) == "hello"


async def test_the_program_of_a_library_that_was_there_sees_what_is_installed(confined, project):
    put_wheel(project)
    (project / "test_greeting.py").write_text("def test_it():\n    import greeting\n")
    assert "1 passed" in await output(confined, f"{INSTALL} pytest && pytest -q")
