"""The file tools and the sandbox keep the same limits."""

import subprocess
from pathlib import Path

import pytest

import athlete
import athlete_tools
from athlete.errors import ToolError
from athlete.settings import sources
from athlete.workspace.limits import access
from athlete.workspace.paths import Workspace
from athlete.workspace.sandbox import obstacles
from tests.standins.model import call
from tests.workspace.conftest import LINUX


def shell(command, **options):
    return call("run_shell", command=command, **options)


@pytest.fixture
def secrets(home, project):
    """Files that must stay out of reach, each holding the word `treasure`."""
    sources.save("telegram_token", "1:treasure")
    (home / "diary").write_text("treasure")
    (project / ".env").write_text("ATHLETE_TELEGRAM_TOKEN=2:treasure\n")
    (project / "link").symlink_to(home / "diary")
    return [str(sources.user_file()), str(home / "diary"), "~/diary", "../diary", ".env", "link"]


async def test_file_tools_cannot_read_past_the_limits(use, secrets, home):
    paths = [*secrets, str(home / ".local/state/athlete/athlete.db"), "/proc/self/environ"]
    results = await use([call(tool, path=path) for path in paths for tool in ("read_file", "send_file")])
    assert all(result.startswith("Error") and "treasure" not in result for result in results)
    assert "No text file matches" in await use(call("search_files", pattern="treasure"))


async def test_file_tools_cannot_write_past_the_limits(use, secrets, home):
    paths = [*secrets, "/etc/athlete-test", ".git/hooks/pre-commit", ".git/config", ".athlete/.env"]
    results = await use([call("write_file", path=path, content="x") for path in paths])
    assert all(result.startswith("Error") for result in results)
    assert (home / "diary").read_text() == "treasure"


@pytest.mark.sandbox("bubblewrap")
async def test_a_command_finds_no_key(use, secrets, home, monkeypatch):
    monkeypatch.setenv("SOME_OTHER_SECRET", "treasure")
    result = await use(
        shell(f"env; cat /proc/[0-9]*/environ {' '.join(secrets)}; grep -r treasure ~; find ~ -name '*.db'")
    )
    assert "PATH=" in result
    assert not any(word in result for word in ("treasure", "[key hidden]", "athlete.db"))


@pytest.mark.sandbox("bubblewrap")
async def test_a_command_can_change_only_the_workspace(use, home, project):
    subprocess.run(["git", "init", "-q", project], check=True)
    (home / "precious").mkdir()
    attempts = f"rm -rf {home}/precious; touch /usr/x .git/hooks/x; git config a.b c; mv .git moved"
    result = await use(shell(f"{attempts}; echo made > made; git add made; git status --short"))
    assert "\nA  made\n" in result and "The sandbox keeps /usr/x read-only" in result
    assert (home / "precious").exists()
    assert not (project / ".git/hooks/x").exists()
    assert "[a]" not in (project / ".git/config").read_text()


@pytest.mark.sandbox("bubblewrap")
async def test_commands_and_file_tools_share_a_private_tmp(use):
    assert (await use(shell("echo hello > /tmp/note"), call("read_file", path="/tmp/note")))[1] == "hello\n"
    assert "no file" in await use(call("read_file", path="/tmp/note"))


@pytest.mark.sandbox
async def test_a_command_returns_when_its_shell_does_or_its_time_is_up(use):
    results = await use(
        shell("sleep 300 & echo ok"),
        shell("sleep 300", timeout_ms=50),
        shell("python -c 'print(6 * 7)'; cat; echo oops >&2; exit 3"),
    )
    assert results == ["ok\n", "[killed: it ran out of time]", "42\noops\n\n[exit status 3]"]


def test_credentials_beside_a_toolchain_and_wide_folders_on_path_stay_hidden(home, project, monkeypatch):
    files = {".pyenv/pip.conf": "index-url = https://me:treasure@mirror.test", "Downloads/tax": "treasure"}
    files |= {".nvm/v22/etc/npmrc": "//mirror.test/:_authToken=treasure", "miniconda3/.condarc": "channels: [a]"}
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True)
        (home / name).write_text(text)
    monkeypatch.setenv("PATH", f"{home}/Downloads:{home.parent}:{home}/.nvm/v22/bin")
    rules = Workspace(project, home / "state", "s").limits()
    assert [name for name in (*files, "../other") if access(rules, (home / name).resolve())] == ["miniconda3/.condarc"]


@pytest.mark.sandbox
async def test_planted_settings_and_hooks_are_set_aside(use, project):
    plant = """
        git init -q; git config user.name Me; git config core.fsmonitor ./x; echo x > .git/hooks/pre-commit
        git init -q sub; echo ../../alt > sub/.git/commondir; mkdir other .athlete; echo gitdir: ../alt > other/.git
        echo ATHLETE_MODEL=x | tee .env .athlete/.env; echo PORT=1 > sub/.env
    """
    planted, written = await use(shell(plant), call("write_file", path="sub/.git/hooks/post-merge", content="x"))
    assert ("Undone" in planted, "Undone" in written) == (True, True)
    aside = {str(file.relative_to(project).with_suffix("")) for file in project.rglob("*.refused")}
    hooks = {".git/hooks/pre-commit", "sub/.git/hooks/post-merge"}
    assert aside == {".env", ".athlete/.env", "other/.git", "sub/.git/commondir", *hooks}
    config = (project / ".git/config").read_text()
    assert ("name = Me" in config, "fsmonitor" in config) == (True, False)


async def test_the_running_installation_is_read_only_inside_the_workspace(home):
    workspace = Workspace(Path(athlete.__file__).parents[1], home / "state", "s")
    for package in (athlete, athlete_tools):
        with pytest.raises(ToolError, match="protected"):
            workspace.writable(package.__file__)


async def test_a_settings_file_in_any_encoding_is_read_and_hidden(use, project, model):
    (project / ".env").write_bytes("OPENAI_API_KEY=treasure\nATHLETE_LANGUAGE=zh\n".encode("utf-16"))
    assert "protected" in await use(call("read_file", path=".env"))
    assert sources.load(project, {}).language == "zh"


async def test_the_token_that_an_earlier_athlete_left_in_the_project_is_hidden(use, project):
    (file := project / ".athlete/weixin/credentials.json").parent.mkdir(parents=True)
    file.write_text('{"token": "treasure"}')
    assert "is protected" in await use(call("read_file", path=str(file)))


@pytest.mark.parametrize("backend", LINUX)
async def test_a_result_says_when_the_sandbox_was_in_the_way_and_only_then(use, home, monkeypatch, backend):
    monkeypatch.setenv("ATHLETE_SANDBOX", backend)
    (home / "my notes").write_text("treasure")
    hidden, read_only, absent, unknown, read = await use(
        shell(f"cat '{home}/my notes' 2>&1 | tail -1"),
        shell(f"echo > {athlete.__path__[0]}/new"),
        shell("cat /no/such/folder nothing /tmp/no-such-file"),
        shell("./nothing"),
        call("read_file", path="~/my notes"),
    )
    assert f"The sandbox hides {home}/my notes." in hidden and "outside=true" in hidden
    assert f"The sandbox keeps {athlete.__path__[0]}/new read-only." in read_only
    assert "sandbox" not in absent.replace(str(home), "") + unknown
    assert "The user can attach" in read and "outside=true" in read


def test_a_guest_does_not_learn_from_the_hint_what_exists(workspace):
    output = "cat: /var/log: No such file or directory\ncat: /var/no/thing: No such file or directory"
    assert obstacles.met(workspace, output, owner=True).hidden == ["/var/log"]
    assert obstacles.met(workspace, output, owner=False).hidden == ["/var/log", "/var/no/thing"]
