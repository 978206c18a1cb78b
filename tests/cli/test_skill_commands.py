import io
import os
import shutil
import stat
import subprocess
import tarfile
import zipfile

import pytest
from click.testing import CliRunner

from athlete.agent import skills
from athlete.errors import Declined
from athlete.fronts.cli import root
from athlete.fronts.cli.skills import bundles, installing


def make(folder, body="First.", front=""):
    (folder / "scripts").mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").write_text(f"---\nname: {folder.name}\ndescription: Mine.\n{front}\n---\n{body}")
    (folder / "scripts/go.sh").write_text("echo go")
    (folder / "scripts/go.sh").chmod(0o755)
    return folder


def install(source, force=False):
    return installing.install(str(source), (), {"read_file"}, force)


def own():
    return {name: skill.body for name, skill in skills.discover([skills.user_folder()]).items()}


async def test_a_skill_is_packed_installed_listed_and_removed(athlete, project):
    (make(project / "mine") / ".env").write_text("KEY=1")
    (project / "mine/.env.local").write_text("API_KEY=1")
    await athlete("skills", "pack", "mine")
    assert zipfile.ZipFile(project / "mine.zip").namelist() == ["mine/SKILL.md", "mine/scripts/go.sh"]
    assert (await athlete("skills", "install", "mine.zip")).out == "Installed mine.\n"
    assert os.access(skills.user_folder() / "mine/scripts/go.sh", os.X_OK)
    listed = {each["name"]: each for each in (await athlete("skills", "list", "--json")).json}
    assert listed["mine"]["source"] == str(project / "mine.zip")
    assert "First." in (await athlete("skills", "show", "mine")).out
    assert [(await athlete("skills", "remove", "mine")).status for _ in range(2)] == [0, 2]
    assert (own(), installing.origins()) == ({}, {})


async def test_update_follows_a_repository_and_one_failure_stops_no_other(athlete, home):
    def commit():
        for command in ("init -qb main", "add .", "-c user.name=A -c user.email=a@example.com commit -qm x"):
            subprocess.run(["git", *command.split()], cwd=home / "repo", check=True)

    install(make(home / "gone"))
    shutil.rmtree(home / "gone")
    for name in ("one", "two"):
        make(home / "repo/skills" / name)
    commit()
    await athlete("skills", "install", f"file://{home}/repo#main", "one")
    make(home / "repo/skills/one", "Second.")
    commit()
    updated = await athlete("skills", "update")
    assert (updated.status, "gone" in updated.err, own()) == (1, True, {"gone": "First.", "one": "Second."})


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
def test_every_kind_of_archive_is_installed(home, kind):
    archive = shutil.make_archive(home / "bundle", kind, make(home / "mine"))
    assert (install(archive), install(archive), own()) == ({"mine": True}, {"mine": False}, {"mine": "First."})


def test_nothing_of_the_users_is_replaced_without_force(home):
    install(source := make(home / "a/mine"))
    with pytest.raises(Declined, match="another skill"):
        install(make(home / "b/mine"))
    make(skills.user_folder() / "mine", "Edited.")
    with pytest.raises(Declined, match="was edited"):
        install(source)
    install(source, force=True)
    assert own() == {"mine": "First."}


def test_unmet_requirements_are_named_and_nothing_is_installed(home):
    needs = "{bins: [sh, no-such], anyBins: [sh, other], env: [MY_KEY]}"
    make(home / "all/fine")
    make(home / "all/needy", front=f"required_tools: read_file, fly\nmetadata: {{openclaw: {{requires: {needs}}}}}")
    with pytest.raises(Declined, match="needs the tool fly, the program no-such, the variable MY_KEY"):
        install(home / "all")
    assert own() == {}
    assert list(install(home / "all", force=True)) == ["fine", "needy"]


@pytest.mark.parametrize("form", ["zip", "tar.gz"])
@pytest.mark.parametrize("fault", ["up", "absolute", "link", "large", "many", "cut"])
def test_a_harmful_archive_installs_nothing(home, monkeypatch, form, fault):
    monkeypatch.setattr(bundles, "MOST_BYTES", 100_000)
    monkeypatch.setattr(bundles, "MOST_FILES", 5)
    names = {"up": ["../../../../../out"], "absolute": [str(home / "out")], "many": list("abcdef")}.get(fault, ["x"])
    files = {"SKILL.md": (make(home / "mine") / "SKILL.md").read_bytes()}
    files |= dict.fromkeys(names, bytes(200_000 if fault == "large" else 1))
    archive = home / f"bad.{form}"
    with zipfile.ZipFile(archive, "w") if form == "zip" else tarfile.open(archive, "w:gz") as packed:
        for name, data in files.items():
            zipped, tarred = zipfile.ZipInfo(name), tarfile.TarInfo(name)
            tarred.size = len(data)
            if fault == "link" and name == "x":
                zipped.external_attr, tarred.type, tarred.linkname = stat.S_IFLNK << 16, tarfile.SYMTYPE, ".."
            packed.writestr(zipped, data) if form == "zip" else packed.addfile(tarred, io.BytesIO(data))
    if fault == "cut":
        archive.write_bytes(archive.read_bytes()[:-30])
    with pytest.raises(Declined):
        install(archive, force=True)
    assert (own(), list(home.rglob("out"))) == ({}, [])


def test_a_link_in_a_folder_is_refused(home):
    (make(home / "mine") / "notes").symlink_to(home)
    with pytest.raises(Declined, match="is a link"):
        install(home / "mine")


def test_an_update_keeps_what_the_user_set_up_in_the_skill(home):
    install(make(home / "mine"))
    (place := skills.user_folder() / "mine").joinpath("scripts/node_modules/x").mkdir(parents=True)
    (place / ".env").write_text("KEY=1")
    install(make(home / "mine", "Second."))
    assert own() == {"mine": "Second."} and (place / "scripts/node_modules/x").is_dir()
    assert (place / ".env").read_text() == "KEY=1"


@pytest.mark.parametrize("command", ["skills list", "skills show mine", "flow list"])
def test_a_skills_text_cannot_drive_the_terminal(project, command):
    (folder := project / "skills/mine").mkdir(parents=True)
    about = 'description: "Mine\\e]0;title\\a"'
    (folder / "SKILL.md").write_text(f"---\n{about}\n---\n")
    (folder / "mine.flow.yaml").write_text(f"{about}\nsteps: [{{id: a, run: x}}]")
    assert "Mine]0;title" in CliRunner().invoke(root.athlete, ["-C", str(project), *command.split()]).output
