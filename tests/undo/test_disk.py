"""A full disk stops nobody."""

import shutil
import subprocess

import pytest

from athlete.workspace.commands import processes
from athlete.workspace.paths import Workspace
from tests.standins.server import until
from tests.undo.trees import command, each_its_own

pytestmark = [pytest.mark.slow, pytest.mark.sandbox]

EATERS = [
    "head -c 100M /dev/zero > big",
    "head -c 100M /dev/zero > $TMPDIR/big; sleep 600",
    "while :; do head -c 200K /dev/zero > part$RANDOM$RANDOM; sleep 0.002; done",
]


@pytest.mark.parametrize("line", EATERS)
async def test_a_guests_command_that_eats_the_disk_is_ended_and_nobody_else_notices(
    small_disk, serve, telegram, model, project, line
):
    waiting = command("touch began; until [ -e go ]; do sleep 0.05; done; echo fine > a")
    model.script(each_its_own(Wait=[waiting, "Waited."], Eat=[command(line), "Could not.", "Hello."]))
    await serve()
    telegram.say(1, "Wait for me.")
    await until((project / "began").exists)
    telegram.say(2, "Eat the disk.")
    told = await telegram.sees("was filling the disk")
    await telegram.sees("Could not.")
    assert (told.user, "was taken back" in told.text, "nearly full" in model.asked[-1].last) == (2, True, True)
    assert shutil.disk_usage(small_disk).free >= 3 << 20
    (project / "go").touch()
    telegram.say(2, "Hi.")
    assert "Changed: a, began" in (await telegram.sees("Waited.")).text
    await telegram.sees("Hello.")


async def test_on_a_disk_that_something_else_has_filled_chats_go_on_and_so_does_a_restart(
    small_disk, serve, telegram, model
):
    def fill():
        subprocess.run(f"cat /dev/zero >> {small_disk}/other", shell=True, capture_output=True)

    model.script(lambda asked: f"Answer {asked.step}. " + "Long. " * 500)
    service = await serve()
    for step in range(4):
        fill()
        telegram.say(1, "Hi.")
        await telegram.sees(f"Answer {step}.")
        if step == 1:
            await service.end()
            fill()
            await serve()


async def test_the_owners_output_stays_and_can_be_deleted_to_free_the_disk(small_disk, athlete, model, monkeypatch):
    (folder := small_disk / "project").mkdir()
    monkeypatch.setenv("ATHLETE_HOME", str(small_disk / "state"))
    model.script(command("head -c 100M /dev/zero > big"), "Could not.", command("rm big", no_undo=True), "Freed.")
    ate = await athlete("-C", str(folder), "Eat.")
    assert (ate.out, "What it wrote is still there" in ate.err, (folder / "big").exists()) == (
        "Could not.\n",
        True,
        True,
    )
    assert (await athlete("-C", str(folder), "resume", "Delete it.")).status == 4
    assert (await athlete("-C", str(folder), "approve")).status == 0
    assert shutil.disk_usage(small_disk).free > 30 << 20


async def test_a_command_runs_though_there_is_no_room_for_its_python(small_disk, project):
    workspace = Workspace(project, small_disk / "state", "s")
    for folder in (workspace.temp, workspace.cache, workspace.results):
        folder.mkdir(parents=True)
    subprocess.run(f"cat /dev/zero >> {small_disk}/other", shell=True, capture_output=True)
    assert (await processes.run(workspace, "echo ran", 60)).output == "ran\n"
    (small_disk / "other").unlink()
    assert (await processes.run(workspace, "python -c 'import docx'", 60)).status == 0


def as_told(asked):
    return "Done." if asked.messages[-1]["role"] == "tool" else command(asked.last.split("\n")[0])


async def test_a_guests_earlier_versions_crowd_nobody_out(small_disk, chatting, model):
    model.script(as_told)
    async with chatting() as room:
        for _ in range(8):
            await room.say("head -c 5M /dev/urandom > f", "2")
            await room.say("rm f", "2")
        assert "Taken back: f" in await room.say("/undo", "2")
    assert not any("filling" in text for text in room.sent)


@pytest.mark.parametrize(
    "eater", ["fallocate -l $(( $(stat -f -c %a .) * 4096 - 100000 )) big", "seq 3000 | xargs touch"]
)
async def test_room_that_is_taken_without_writing_is_missed_too(small_disk, chatting, model, eater):
    subprocess.run(["mount", "-o", "remount,nr_inodes=2560", small_disk], check=True)
    model.script(as_told)
    async with chatting() as room:
        await room.say(f"{eater}; sleep 600", "2")
        assert any("filling the disk" in text for text in room.sent)
        assert "Changed: after" in await room.say("rm -f *; echo x > after", "2")
