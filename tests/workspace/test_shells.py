"""A command reaches its shell whole, and a sandbox built ahead serves only where a new one would be the same."""

import asyncio
import os
import random
import shlex
import shutil
import subprocess
from dataclasses import replace

import psutil
import pytest

from athlete.workspace import processes, shells
from athlete.workspace.paths import save
from athlete.workspace.spare import MOST, Spare
from tests.standins.model import call
from tests.standins.server import until


def waiting(project):
    """The shells that have started here and have no command yet."""
    found = psutil.process_iter(["cmdline", "cwd"])
    return [each for each in found if each.info == {"cmdline": ["/bin/sh", "-s"], "cwd": str(project)}]


@pytest.fixture
async def spare():
    yield (made := Spare())
    await made.close()


@pytest.fixture
def after(spare, project):
    """Run a command once the spare has been built and `change` has been made."""

    async def after(workspace, change, command):
        await processes.run(workspace, "true", 60, spare=spare)
        await until(lambda: waiting(project))
        change()
        return await processes.run(workspace, command, 60, spare=spare)

    return after


async def test_any_text_reaches_bash_as_it_is(confined):
    letters = "'\"\\\n\r\t $`%{}#;&!a\x01\x7f\x81é丁丈😀\udc81\udcff"
    chance = random.Random(1)
    for size in (1, 5, 50, 500, 20_000, 200_000):
        text = "".join(chance.choices(letters, k=size))
        assert (await processes.run(confined, f"printf %s {shlex.quote(text)} > said", 60)).status == 0
        assert (confined.root / "said").read_bytes() == os.fsencode(text)


def test_a_command_that_arrives_in_part_does_not_run():
    script = (shells.LEASH % "echo 'ran'\\''on'").rstrip()
    for end in range(len(script)):
        assert not subprocess.run(["/bin/sh", "-s"], input=script[:end], text=True, capture_output=True).stdout


async def test_the_next_command_runs_in_the_spare_and_sees_what_was_written_meanwhile(confined, spare, project):
    await processes.run(confined, "export LEFT=over", 60, spare=spare)
    (shell,) = await until(lambda: waiting(project))
    line, used = {each.pid for each in (shell, *shell.parents())}, []
    save(project / "note", b"hello")
    ran = await processes.run(confined, "cat note; echo $LEFT; exit 3", 60, started=used.append, spare=spare)
    assert (ran.output, ran.status, used[0] in line) == ("hello\n", 3, True)


@pytest.mark.sandbox("bubblewrap")
async def test_a_key_that_appears_meanwhile_is_hidden(workspace, after, project):
    ran = await after(workspace, lambda: save(project / ".env", b"ATHLETE_API_KEY=treasure"), "cat .env; echo looked")
    assert "treasure" not in ran.output
    assert ran.output.endswith("looked\n")


@pytest.mark.sandbox("bubblewrap")
@pytest.mark.parametrize("times", [1, 2])
async def test_what_is_replaced_meanwhile_stays_hidden_or_read_only(workspace, after, project, times):
    def renew():
        for _ in range(times):
            save(project / ".env", b"ATHLETE_API_KEY=treasure")
            shutil.rmtree(project / ".git/hooks", ignore_errors=True)
            (project / ".git/hooks").mkdir(parents=True)

    renew()
    ran = await after(workspace, renew, "cat .env; touch .git/hooks/pre-commit")
    assert "treasure" not in ran.output
    assert "Read-only" in ran.output


async def test_a_workspace_that_was_made_anew_is_the_one_in_use(confined, after, project):
    def renew():
        project.rename(project.with_name("old"))
        project.mkdir()

    await after(confined, renew, "touch made")
    assert (project / "made").exists()


async def test_a_spare_that_was_killed_is_replaced(confined, spare, project):
    await processes.run(confined, "true", 60, spare=spare)
    (shell,) = await until(lambda: waiting(project))
    ours = [each for each in (shell, *shell.parents()) if each in psutil.Process().children(recursive=True)]
    shell.kill()
    await until(lambda: not any(each.is_running() for each in ours))
    await asyncio.sleep(0.05)
    assert (await processes.run(confined, "echo hello", 60, spare=spare)).output == "hello\n"


async def test_a_process_keeps_only_a_few(confined, project):
    spares = [Spare() for _ in range(MOST + 2)]
    for index, each in enumerate(spares):
        await processes.run(replace(confined, session=str(index)), "true", 60, spare=each)
    await until(lambda: len(waiting(project)) >= MOST)
    assert len(waiting(project)) == MOST
    await asyncio.gather(*(each.close() for each in spares))
    assert not waiting(project)


@pytest.mark.sandbox
async def test_a_task_leaves_none(run, project):
    async def once_it_is_built(*_):
        await until(lambda: waiting(project))
        return "Done."

    session = await run(call("run_shell", command="true"), once_it_is_built)
    assert session.row.status == "done"
    assert not waiting(project)
