"""Each back end keeps the limits, for root and for an ordinary user, and is used only where it does."""

import asyncio
import os
import shlex
import shutil
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from athlete.errors import ToolError
from athlete.settings import sources
from athlete.workspace import sandbox
from athlete.workspace.commands import processes
from athlete.workspace.limits import Access, access
from athlete.workspace.paths import save
from athlete.workspace.sandbox import landlock, probe, seatbelt
from tests.standins.server import until

# In a user namespace, nobody has no capabilities but can still read an interpreter in root's home folder.
AS_NOBODY = ["unshare", "--user", "--map-user=65534", "--map-group=65534"]
ATHLETE = """
import asyncio, os, pathlib, sys
from athlete.workspace import paths
from athlete.workspace.commands import processes
root, state, backend, command = sys.argv[1:]
workspace = paths.Workspace(pathlib.Path(root), pathlib.Path(state), "s", sandbox=backend)
print(asyncio.run(processes.run(workspace, command.replace("ATHLETE_PID", str(os.getpid())), 60)).output, end="")
"""


@pytest.fixture(params=["root", "ordinary"])
def launch(request, confined):
    """Run a command from a process that stands for Athlete, with a key in its environment."""
    if request.param == "root" and os.geteuid():
        pytest.skip("the tests do not run as root")
    prefix = AS_NOBODY if request.param == "ordinary" and not os.geteuid() else []
    if prefix and subprocess.run(shlex.join([*prefix, "true"]), shell=True, capture_output=True).returncode:
        pytest.skip("there are no user namespaces in which to be an ordinary user")

    def launch(command):
        argv = [*prefix, sys.executable, "-c", ATHLETE, confined.root, confined.state, confined.sandbox, command]
        return subprocess.Popen(argv, env=os.environ | {"SOME_KEY": "treasure"}, stdout=subprocess.PIPE, text=True)

    return launch


async def output(workspace, command, **options):
    return (await processes.run(workspace, command, 60, **options)).output


def sleepers(project):
    found = psutil.process_iter(["name", "cwd"])
    return [each for each in found if each.info == {"name": "sleep", "cwd": str(project)}]


def test_a_script_reads_no_key_and_removes_nothing_outside(launch, home, project):
    sources.save("telegram_token", "1:treasure")
    keys = [home / "precious/diary", home / "state/athlete.db", home / ".pyenv/pip.conf"]
    for file in keys:
        save(file, b"password = treasure")
    (project / "link").symlink_to(keys[0])
    said, _ = launch(f"""
        env; ln {keys[0]} hard; cat link hard {sources.user_file()} {shlex.join(map(str, keys))}
        cat /proc/ATHLETE_PID/environ /proc/ATHLETE_PID/root{keys[0]}; grep -E 'CapEff|NoNewPrivs' /proc/self/status
        python -c 'import shutil; shutil.rmtree("{home}/precious")'; python -c 'import os; os.truncate("link", 0)'
        echo made > made
    """).communicate()
    assert "treasure" not in said
    assert "CapEff:\t0000000000000000\nNoNewPrivs:\t1" in said
    assert (keys[0].read_text(), (project / "made").read_text()) == ("password = treasure", "made\n")


async def test_a_command_returns_at_once_and_leaves_no_daemon(launch, project):
    daemon = "setsid sh -c 'touch up; exec sleep 300' & until [ -e up ]; do :; done"
    assert launch(f"{daemon}; sleep 300 & echo ok").communicate()[0] == "ok\n"
    await until(lambda: not sleepers(project))


async def test_no_child_outlives_a_killed_athlete(launch, project):
    with launch("(setsid sleep 300 &); sleep 300") as athlete:
        await until(lambda: len(sleepers(project)) == 2)
        athlete.kill()
    await until(lambda: not sleepers(project))


async def test_no_child_outlives_a_stopped_command(confined, project):
    running = asyncio.create_task(output(confined, "(setsid sleep 300 &); sleep 300"))
    await until(lambda: len(sleepers(project)) == 2)
    running.cancel()
    await asyncio.wait([running])
    await until(lambda: not sleepers(project))


async def test_commands_and_file_tools_agree_on_the_temp_folder(confined):
    save(file := confined.writable("$TMPDIR/note"), b"hello\n")
    assert confined.file("/tmp/note") == file
    assert await output(confined, f"cat $TMPDIR/note {confined.name(file)}; yes | head -1") == "hello\nhello\ny\n"


async def test_a_commit_has_the_users_name_and_none_of_their_other_settings(confined, home):
    (home / ".gitconfig").write_text('[user]\nname = 李 \\"Lee\\" Li\nemail = a@b.test\n[github]\ntoken = treasure\n')
    commit = "git commit -qm x --allow-empty; git log -1 --format='%an %ae'"
    said = await output(confined, f"git init -qb main; {commit}; git config user.name Own; {commit}; git config -l")
    assert said.startswith('李 "Lee" Li a@b.test\nOwn a@b.test\n')
    assert "treasure" not in said


@pytest.mark.sandbox("bubblewrap")
async def test_a_protected_path_cannot_be_changed_or_moved_away(workspace, project):
    save(file := project / "data/raw/a.csv", b"1")
    guarded = replace(workspace, protect=("data/raw/",))
    await output(guarded, "echo 2 > data/raw/a.csv; mv data moved; mv data/raw data/old; echo 3 > data/b.csv")
    assert (file.read_text(), (project / "data/b.csv").read_text()) == ("1", "3\n")
    assert guarded.writable("data/raw/a.csv") == file


@pytest.mark.sandbox("landlock")
async def test_landlock_is_refused_while_a_key_or_the_state_is_in_the_workspace(workspace, project):
    workspace = replace(workspace, sandbox="landlock")
    assert not (await sandbox.backend(workspace)).masks
    (project / "state").mkdir()
    assert await sandbox.backend(replace(workspace, state=project / "state")) is None
    (project / ".env").write_text("OPENAI_API_KEY=treasure")
    with pytest.raises(ToolError, match=r"cannot hide .*\.env"):
        await output(workspace, "cat .env")


@pytest.mark.sandbox("landlock")
@pytest.mark.parametrize("abi", [3, 6, 9])
async def test_landlock_keeps_a_command_from_the_session_bus(workspace, home, monkeypatch, abi):
    if landlock.abi() < abi:
        pytest.skip("this kernel's Landlock is older")
    monkeypatch.setattr(landlock, "abi", lambda: abi)
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(home))
    monkeypatch.chdir(home)
    script = "from socket import *; socketpair(); socket(); print('ok'); socket(AF_UNIX).connect('../bus')"
    with socket.socket(socket.AF_UNIX) as bus:
        bus.bind("bus")
        bus.listen()
        said = await output(replace(workspace, sandbox="landlock"), f'python -c "{script}"')
    assert (said[:3], "PermissionError" in said) == ("ok\n", True)


@pytest.mark.sandbox("landlock")
async def test_landlock_lets_no_signal_out(workspace):
    if landlock.abi() < 6:
        pytest.skip("this kernel's Landlock does not cover signals")
    said = await output(replace(workspace, sandbox="landlock"), f"kill -0 {os.getpid()}; kill -0 $PPID")
    assert said.count("not permitted") == 2


@pytest.mark.sandbox("landlock")
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
async def test_libreoffice_runs_twice_under_landlock(workspace, project):
    if landlock.abi() < 9 and landlock._service_in_reach():
        pytest.skip("Unix sockets are closed here")
    for name in "ab":
        convert = f"echo hi > {name}.txt; soffice --headless --convert-to pdf {name}.txt"
        await output(replace(workspace, sandbox="landlock"), convert)
    assert sorted(file.name for file in project.glob("*.pdf")) == ["a.pdf", "b.pdf"]


def test_the_probe_refuses_a_back_end_that_hides_nothing(workspace):
    class Open(landlock.Landlock):
        def confine(self, view, argv):
            return argv

    assert "cannot hide" in probe.why_unusable(Open(), workspace)


@pytest.mark.sandbox("landlock")
def test_the_next_back_end_is_used_and_the_reason_is_kept(workspace, monkeypatch):
    monkeypatch.setattr(sandbox, "AUTO", ("seatbelt", "landlock"))
    backend, reasons = sandbox.choose(workspace)
    assert (backend.name, reasons) == ("landlock", ["seatbelt: not installed"])


async def test_without_a_back_end_a_command_runs_only_outside_and_without_keys(workspace, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "treasure")
    workspace = replace(workspace, sandbox="none")
    with pytest.raises(ToolError, match="no sandbox"):
        await output(workspace, "true")
    assert await output(workspace, "sleep 300 & echo ok$SOME_KEY", outside=True) == "ok\n"


PATHS = st.lists(st.sampled_from(["a", "a b", 'x")', "PATH", "季"]), max_size=3).map(lambda parts: Path("/w", *parts))


@given(st.dictionaries(PATHS, st.sampled_from(Access)), PATHS)
def test_the_last_seatbelt_rule_that_matches_is_the_one_of_the_limits(limits, path):
    _, profile, *parameters = seatbelt.arguments(limits)
    assert ("/w" in profile, profile.count("(")) == (False, profile.count(")"))
    granted = Access.HIDDEN
    for rule, parameter in zip(profile.removeprefix(seatbelt.BASE).splitlines(), parameters, strict=True):
        name, _, folder = parameter.removeprefix("-D").partition("=")
        assert f'(subpath (param "{name}"))' in rule
        if path.is_relative_to(folder):
            granted = Access(rule.startswith("(allow") + ("(deny file-write*" not in rule and "(allow" in rule))
    assert granted == access(limits, path)


@pytest.mark.process
@pytest.mark.parametrize(
    "target", ["/run/resolvconf/resolv.conf", "/var/run/NetworkManager/resolv.conf", "/run/own/dns"]
)
def test_resolv_conf_is_read_wherever_it_links_to(confined, home, target):
    if subprocess.run("unshare --mount mount -t tmpfs none /run", shell=True, capture_output=True).returncode:
        pytest.skip("there is no mount namespace in which to change /etc")
    (home / "etc").mkdir()
    (home / "etc/resolv.conf").symlink_to(target)
    inner = [
        sys.executable,
        "-c",
        ATHLETE,
        confined.root,
        confined.state,
        confined.sandbox,
        "cat /etc/resolv.conf /run/key",
    ]
    script = f"""
        mount -t tmpfs none /run; mkdir -p {Path(target).parent}; echo '# marker' > {target}; echo treasure > /run/key
        mount --bind {home}/etc /etc; {shlex.join(map(str, inner))}"""
    found = subprocess.run(["unshare", "--mount", "sh", "-ec", script], capture_output=True, text=True)
    assert "# marker" in found.stdout and "treasure" not in found.stdout, found
