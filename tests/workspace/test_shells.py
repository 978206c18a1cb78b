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

from athlete.workspace.commands import processes, shells
from athlete.workspace.commands.prewarm import MOST, Prewarmer
from athlete.workspace.paths import save
from tests.standins.model import call
from tests.standins.server import until


def waiting(project):
    """The shells that have started here and have no command yet. A watchdog looks alike, but holds fd 3."""
    found = psutil.process_iter(["cmdline", "cwd"])
    here = [each for each in found if each.info == {"cmdline": ["/bin/sh", "-s"], "cwd": str(project)}]
    return [each for each in here if not os.path.exists(f"/proc/{each.pid}/fd/3")]


@pytest.fixture
async def build(project):
    """Run a command, and have the next one's sandbox built."""
    prewarmers = []

    async def build(workspace, command="true"):
        prewarmers.append(prewarmer := Prewarmer(workspace))
        await processes.run(workspace, command, 60, prewarmer=prewarmer)
        prewarmer.prepare()
        await until(lambda: waiting(project))
        return prewarmer

    yield build
    for each in prewarmers:
        await each.close()


async def use(prewarmer, command, **options):
    return await processes.run(prewarmer.workspace, command, 60, prewarmer=prewarmer, **options)


async def test_any_text_reaches_bash_as_it_is(confined):
    letters = "'\"\\\n\r\t $`%{}#;&!a\x01\x7f\x81é丁丈😀\udc81\udcff"
    chance = random.Random(1)
    for size in (1, 5, 50, 500, 20_000, 200_000):
        text = "".join(chance.choices(letters, k=size))
        assert (await processes.run(confined, f"printf %s {shlex.quote(text)} > said", 60)).status == 0
        assert (confined.root / "said").read_bytes() == os.fsencode(text)


def test_a_command_that_arrives_in_part_does_not_run():
    script = (shells.WRAPPER % "echo 'ran'\\''on'").rstrip()
    for end in range(len(script)):
        assert not subprocess.run(["/bin/sh", "-s"], input=script[:end], text=True, capture_output=True).stdout


async def test_the_next_command_runs_in_the_prewarmed_sandbox_and_sees_what_was_written_meanwhile(
    confined, build, project
):
    prewarmer = await build(confined, "export LEFT=over")
    (shell,) = waiting(project)
    line, used = {each.pid for each in (shell, *shell.parents())}, []
    save(project / "note", b"hello")
    ran = await use(prewarmer, "cat note; echo $LEFT; exit 3", started=used.append)
    assert (ran.output, ran.status, used[0] in line) == ("hello\n", 3, True)


@pytest.mark.sandbox("bubblewrap")
async def test_a_key_that_appears_meanwhile_is_hidden(workspace, build, project):
    prewarmer = await build(workspace)
    save(project / ".env", b"ATHLETE_API_KEY=treasure")
    ran = await use(prewarmer, "cat .env; echo looked")
    assert "treasure" not in ran.output
    assert ran.output.endswith("looked\n")


@pytest.mark.sandbox("bubblewrap")
@pytest.mark.parametrize("times", [1, 2])
async def test_what_is_replaced_meanwhile_stays_hidden_or_read_only(workspace, build, project, times):
    def renew():
        for _ in range(times):
            save(project / ".env", b"ATHLETE_API_KEY=treasure")
            shutil.rmtree(project / ".git/hooks", ignore_errors=True)
            (project / ".git/hooks").mkdir(parents=True)

    renew()
    prewarmer = await build(workspace)
    renew()
    ran = await use(prewarmer, "cat .env; touch .git/hooks/pre-commit")
    assert "treasure" not in ran.output
    assert "Read-only" in ran.output


async def test_a_file_that_is_replaced_beside_a_hidden_one_stays_readable(confined, build, home):
    for name in ("conf/private", "conf/public"):
        save(home / "shared" / name, b"old")
    prewarmer = await build(replace(confined, shared=(home / "shared",), hidden=(home / "shared/conf/private",)))
    save(home / "shared/conf/public", b"new")
    assert (await use(prewarmer, f"cd {home}/shared/conf; cat private public 2>&-")).output == "new"


async def test_a_workspace_that_was_made_anew_is_the_one_in_use(confined, build, project):
    prewarmer = await build(confined)
    project.rename(project.with_name("old"))
    project.mkdir()
    await use(prewarmer, "touch made")
    assert (project / "made").exists()


async def test_a_prewarmed_sandbox_that_was_killed_is_replaced(confined, build, project):
    prewarmer = await build(confined)
    shell = await prewarmer._building
    waiting(project)[0].kill()
    await shell.exited.wait()
    assert (await use(prewarmer, "echo hello")).output == "hello\n"


async def test_a_closing_that_is_cancelled_still_ends_it(confined, build, project):
    closing = asyncio.create_task((await build(confined)).close())
    await asyncio.sleep(0)
    closing.cancel()
    await until(lambda: not waiting(project))
    assert closing.cancelled()


async def test_a_process_keeps_only_a_few(confined, build, project):
    prewarmers = [await build(replace(confined, session=str(index))) for index in range(MOST + 2)]
    await until(lambda: len(waiting(project)) >= MOST)
    assert len(waiting(project)) == MOST
    await asyncio.gather(*(each.close() for each in prewarmers))
    assert not waiting(project)


def once_built(project, move):
    async def later(_):
        await until(lambda: waiting(project))
        return move()

    return later


@pytest.mark.sandbox
async def test_a_task_leaves_none_and_no_trace_of_a_file_that_was_set_aside(run, project):
    plant = call("run_shell", command="echo ATHLETE_API_KEY=planted > .env")
    session = await run(plant, once_built(project, lambda: "Done."))
    assert session.row.status == "done"
    assert not waiting(project)
    assert [file.name for file in project.glob(".env*")] == [".env.refused"]


@pytest.mark.sandbox
async def test_none_is_kept_while_a_task_waits_for_a_job(run, project):
    job = call("background_run", command="until [ -e go ]; do sleep 0.01; done")
    moves = call("load_skill", name="background"), job, call("run_shell", command="true")
    built = asyncio.Event()
    running = asyncio.create_task(run(*moves, once_built(project, lambda: built.set() or "Waiting."), "Done."))
    await built.wait()
    await until(lambda: not waiting(project))
    (project / "go").touch()
    assert (await running).row.status == "done"
