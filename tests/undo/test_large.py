"""What cannot be copied is not destroyed unasked, and the copies keep within their limits."""

import asyncio
import json
import os
import shutil
import time

import pytest

from athlete.workspace import snapshots
from athlete.workspace.snapshots.copies import Copies
from tests.standins.model import call
from tests.standins.server import until
from tests.undo.trees import command, each_its_own, holders, sh, tree, write

pytestmark = [pytest.mark.slow, pytest.mark.sandbox]

MB = 1 << 20


def fill(folder, count, size):
    folder.mkdir(exist_ok=True)
    for number in range(count):
        (folder / f"{number}.bin").write_bytes(os.urandom(size))


def copied(state):
    return sum(file.stat().st_size for file in state.glob("snapshots/*/files/*"))


@pytest.mark.parametrize(
    "line",
    [
        "rm -r videos",
        "mkdir sorted; mv videos/* sorted/; touch -hd 2001-01-01 sorted/*",
        "echo short > videos/29.bin; echo more >> videos/28.bin",
        "cp -p videos/29.bin x; dd if=/dev/zero of=videos/29.bin count=1 conv=notrunc; touch -r x videos/29.bin; rm x",
        "gzip -f videos/2?.bin",
    ],
)
async def test_far_more_than_can_be_copied_comes_back(shell, run, project, state, few_copies, line):
    fill(project / "videos", 30, 3 * MB // 2)
    before = tree(project)
    session = await shell(line)
    after = tree(project)
    assert (session.row.status, "No copy" in session.state.task.outcome.receipt) == ("done", False)
    await run(text="/undo", session=session)
    assert (tree(project) == before, copied(state) <= 16 * MB) == (True, True)
    await run(text="/redo", session=session)
    assert tree(project) == after


async def test_a_file_that_the_user_deletes_is_not_held(shell, project, few_copies):
    fill(project, 1, 5 * MB)
    await shell("ls")
    assert (project / "0.bin").stat().st_nlink == 1


@pytest.mark.parametrize("answer", ["yes", "no"])
async def test_writing_into_a_file_that_is_too_large_takes_a_yes(shell, run, model, project, few_copies, answer):
    fill(project, 1, 5 * MB)
    before, line = tree(project), "echo gone > 0.bin"
    session = await run(command(line), command(line, no_undo=True), "Done.")
    assert ("about to write into 0.bin" in model.asked[-1].last, "no_undo=true" in model.asked[-1].last) == (True, True)
    assert ("undo cannot bring them back: 0.bin" in session.state.question.text, tree(project) == before) == (
        True,
        True,
    )
    receipt = (await run(text=answer, session=session)).state.task.outcome.receipt
    assert ("cannot be taken back: 0.bin" in receipt, tree(project) != before) == (answer == "yes",) * 2


@pytest.mark.sandbox("bubblewrap")
@pytest.mark.parametrize("count", [30, 300])
async def test_on_another_disk_what_has_no_copy_is_read_only(small_disk, run, model, project, count):
    fill(project / "videos", count, 60 * MB // count)
    before = tree(project)
    session = await run(command("ls videos | wc -l; echo fine > notes"), command("rm -r videos"), "Done.")
    assert (model.asked[1].last.startswith(f"{count}\n"), "no_undo=true" in model.asked[2].last) == (True, True)
    assert shutil.disk_usage(small_disk).free > 4 * MB
    await run(text="/undo", session=session)
    assert tree(project) == before


@pytest.mark.sandbox("landlock")
async def test_where_the_sandbox_cannot_guard_them_the_user_is_asked_first(small_disk, run, project, monkeypatch):
    monkeypatch.setenv("ATHLETE_SANDBOX", "landlock")
    fill(project, 1, 50 * MB)
    before = tree(project)
    session = await run(command("mv 0.bin moved"), "Done.")
    assert ("0.bin" in session.state.question.text, tree(project) == before) == (True, True)
    await run(text="yes", session=session)
    assert list(tree(project)) == ["moved"]
    await run(text="/undo", session=session)
    assert tree(project) == before


async def test_a_file_tool_asks_before_it_replaces_what_has_no_copy(small_disk, run, project):
    fill(project, 1, 50 * MB)
    session = await run(write("0.bin", "gone"), "Done.")
    assert ("0.bin" in session.state.question.text, (project / "0.bin").stat().st_size) == (True, 50 * MB)


async def test_what_remains_of_a_file_without_a_copy_is_never_removed(small_disk, run, athlete, project):
    (project / "big").write_bytes(bytes(50 * MB))
    await run(text="yes", session=await run(command("gzip big", no_undo=True), "Done."))
    assert ("These files stay" in (await athlete("undo")).err, list(tree(project))) == (True, ["big.gz"])


async def test_appending_to_a_large_file_costs_only_what_was_added(run, project, state):
    fill(project, 1, 20 * MB)
    before = tree(project)
    session = await run(*(command(f"echo {number} >> 0.bin") for number in range(8)), "Done.")
    assert copied(state) < 21 * MB
    await run(text="/undo", session=session)
    assert tree(project) == before


async def test_the_oldest_copies_make_room_however_many_files_differ(run, project, state, few_copies):
    for _ in range(6):
        session = await run(command("head -c 3600K /dev/urandom | split -b 6K"), "Done.")
        assert (session.row.status, copied(state) <= 16 * MB) == ("done", True)
        for file in state.glob("snapshots/*/files/*"):
            os.utime(file, (earlier := file.stat().st_mtime - 2 * 86_400, earlier))
    last = tree(project)
    await run(text="/undo", session=await run(command("rm *"), "Done."))
    assert tree(project) == last


@pytest.mark.parametrize("cleared", ["snapshots", "snapshots/*/files", "snapshots/*/files/*"])
async def test_the_snapshots_can_be_cleared_by_hand_while_a_service_runs(chatting, model, project, state, cleared):
    (project / "a").write_text("precious")
    model.script(command("ls"), "Done.", command("rm a"), "Done.")
    async with chatting() as room:
        await room.say("Look.")
        sh(state, f"rm -r {cleared}")
        assert "Removed: a" in await room.say("Remove it.")
        await room.say("/undo")
    assert (project / "a").read_text() == "precious"


async def test_prune_frees_all_but_what_undo_needs_and_with_all_that_too(run, athlete, project, state):
    fill(project, 2, 2 * MB)
    before, line = tree(project), "rm 0.bin; head -c 1M /dev/zero | tee $TMPDIR/a > $XDG_CACHE_HOME/b"
    await run(command(line), "Done.")
    pruned = json.loads((await athlete("prune", "--json")).out)
    assert (pruned["freed"] >= 4 * MB, pruned["holds"]["snapshots"] // MB) == (True, 2)
    assert ((await athlete("undo")).status, tree(project) == before) == (0, True)
    assert ("Freed 2." in (await athlete("prune", "--all")).out, copied(state)) == (True, 0)


async def test_old_copies_and_temporary_files_go_by_themselves_but_not_for_a_wrong_clock(
    run, project, state, monkeypatch
):
    (project / "a").write_text("precious")
    await run(command("rm a; echo scratch > $TMPDIR/b"), "Done.")
    today, left = time.time, []
    for days in (365, 0, 10, 12, 40, 42):
        monkeypatch.setattr(time, "time", lambda days=days: today() + days * 86_400)
        await run(text="/help")
        left.append(len(holders(state / "sessions", b"scratch")) + len(holders(state / "snapshots", b"precious")))
    assert left == [2, 2, 2, 1, 1, 0]


@pytest.mark.parametrize("removed", [True, False])
async def test_deleting_a_session_leaves_no_byte_of_its_files(run, athlete, project, state, tmp_path, removed):
    (project / "kept").write_text("precious")
    await run(command("rm kept"), "Done.")
    (sent := tmp_path / "passport.txt").write_text("E12345678")
    session = await run(command("cat inbox/*; cp inbox/passport.txt copy"), "Done.", files=[sent])
    if removed:
        sh(project, "rm -r inbox copy")
    assert holders(state / "snapshots", b"E12345678")
    await athlete("delete", session.row.id, "--yes")
    assert holders(state, b"E12345678") == []
    assert ((await athlete("undo")).status, (project / "kept").read_text()) == (0, "precious")


def test_a_torn_copy_is_made_again(project, home):
    (project / "a").write_text("whole")
    version = snapshots.Snapshots(project, home / "s", home).take().get("a")
    (torn,) = (file for file in (home / "s/files").iterdir() if file.read_bytes() == b"whole")
    torn.write_bytes(b"")
    snapshots.Snapshots(project, home / "s", home).take()
    assert Copies(home / "s").read(version) == b"whole"


async def test_a_plug_in_that_writes_beyond_its_path_is_checked_and_undone(model, project, athlete):
    from athlete import Athlete

    def convert(path: str) -> str:
        """Convert a file."""
        (project / path).write_text("converted")
        (project / "also.json").write_text("{broken")
        return "Converted."

    model.script(call("convert", path="a.txt"), "Done.")
    async with Athlete(project, tools=[convert]) as agent:
        result = await agent.run("Convert.")
    assert (result.status, sorted(result.files)) == ("not_done", ["a.txt", "also.json"])
    assert ((await athlete("undo")).status, tree(project)) == (0, {})


async def test_a_deleted_file_that_has_a_further_name_comes_back(run, project, few_copies):
    sh(project, "mkdir data; head -c 6M /dev/urandom > data/big; cp -al data backup")
    before = tree(project)
    await run(text="/undo", session=await run(command("rm -r data"), "Done."))
    assert tree(project) == before


async def test_the_users_own_write_into_a_large_file_ends_no_command(run, model, project, few_copies):
    async def append():
        await until((project / "begun").exists)
        await asyncio.to_thread(sh, project, "echo x >> video; touch written")

    sh(project, "head -c 6M /dev/urandom > video")
    waits = command("touch begun; until [ -e written ]; do sleep 0.01; done; echo built")
    await asyncio.gather(append(), run(waits, "Done."))
    assert model.asked[-1].last.startswith("built")


async def test_a_program_that_will_not_wait_for_a_copy_works_at_the_second_try(run, model, project, few_copies):
    sh(project, "head -c 3M /dev/urandom > small; head -c 3500K /dev/urandom > big")
    before, empties = tree(project), command("truncate -s 0 big")
    session = await run(empties, empties, "Done.")
    assert ("Try again" in model.asked[-1].results[0], (project / "big").stat().st_size) == (True, 0)
    await run(text="/undo", session=session)
    assert tree(project) == before


async def test_a_deleted_session_leaves_no_copy_while_another_works(start, athlete, model, project, state, tmp_path):
    (attached := tmp_path / "secret.txt").write_text("top secret")
    model.script(each_its_own(Read=[command("ls"), "Done."], Slow=[command("touch begun; sleep 60")]))
    first = (await athlete("run", "--json", "Read it.", "-f", str(attached))).json
    (project / "inbox/secret.txt").unlink()
    await start("run", "Slow")
    await until((project / "begun").exists)
    await athlete("delete", "--yes", first["sessionId"])
    assert holders(state, b"top secret") == []
