"""Changes can be seen and taken back, and the user's own edits are never lost."""

import os
import struct
import subprocess

import pytest

from tests.standins.model import call
from tests.standins.server import until
from tests.undo.trees import command, sh, tree, write


@pytest.mark.sandbox
async def test_undo_restores_all_that_a_command_destroyed(run, athlete, project):
    subprocess.run(["git", "init", "-q", project / "nested"], check=True)
    (project / "nested/data.bin").write_bytes(bytes(range(256)))
    (project / "run.sh").write_bytes(b"crlf\r\n")
    (project / "run.sh").chmod(0o755)
    (project / "link").symlink_to("run.sh")
    (project / ".gitignore").write_text("*.bin\n")
    before = tree(project)
    destroy = (
        """python -c 'import shutil; shutil.rmtree("nested")'; rm link; chmod 600 run.sh; mkdir -p a/b; touch a/b/new"""
    )
    await run(call("run_shell", command=destroy), "Done.")
    await run("A later session that changes nothing.")
    (listed,) = (await athlete("changes", "--json")).json
    assert listed["files"] == {"a/b/new": "added", "link": "removed", "nested/data.bin": "removed", "run.sh": "changed"}
    assert ((await athlete("undo")).status, tree(project), (project / "a").exists()) == (0, before, False)
    assert "nothing to undo" in (await athlete("undo")).err


@pytest.mark.sandbox
async def test_what_the_user_edits_between_calls_is_never_undone(run, athlete, project):
    def edit_then(move):
        return lambda asked: (project / "mine").write_text(f"mine {asked.step}") and move

    await run(
        edit_then(call("run_shell", command="echo 1 > a")), edit_then(call("run_shell", command="rm mine")), "Done."
    )
    await athlete("undo")
    assert {file.name: file.read_text() for file in project.iterdir()} == {"mine": "mine 1"}


@pytest.mark.parametrize("during", [False, True])
async def test_undo_is_refused_if_the_user_edited_the_same_file(run, athlete, project, during):
    (file := project / "a").write_text("original")
    again = call("edit_file", path="a", old_string="the", new_string="THE")
    await run(
        [write("a", "the task's"), write("b", "")],
        lambda asked: file.write_text("the user's") and again if during else "Done.",
        "Done.",
    )
    if not during:
        file.write_text("the user's")
    refused = await athlete("undo")
    assert (refused.status, "not the task's: a." in refused.err) == (1, True)
    assert (file.read_text().lower(), (project / "b").exists()) == ("the user's", True)
    assert ((await athlete("undo", "--force")).status, file.read_text()) == (0, "original")


async def test_undo_goes_back_task_by_task_and_the_model_is_told(run, model, athlete, project):
    session = await run(write("a", "one\n"), "Done.", write("a", "two\n"), "Done.")
    await run(session=session)
    assert (await athlete("diff", "a")).out == "--- a/a\n+++ b/a\n@@ -1 +1 @@\n-one\n+two\n"
    await run(text="/undo", session=session)
    assert (project / "a").read_text() == "one\n"
    await run(text="/undo", session=session)
    await run(session=session)
    assert (list(project.iterdir()), model.asked[-1].last.count("undid")) == ([], 2)


async def test_rewind_takes_back_files_and_conversation_and_can_be_undone(run, model, athlete, project):
    session = await run(write("a", "one"), "First.", write("a", "two"), write("b", "two"), "Second.")
    await athlete("checkpoint", "good")
    await run(text="The second request.", session=session)
    whole = tree(project)
    assert (await athlete("rewind", "good")).status == 0
    assert ({file.name: file.read_text() for file in project.iterdir()}, (await athlete("resume")).out) == (
        {"a": "one"},
        "First.\n",
    )
    assert ((await athlete("undo")).status, tree(project), (await athlete("resume")).out) == (0, whole, "Second.\n")
    assert "   3  write_file a" in (await athlete("trace")).out
    await athlete("rewind", "3")
    assert ((project / "a").read_text(), (project / "b").exists()) == ("two", False)
    calls = len(model.asked)
    assert ((await athlete("resume")).out, len(model.asked) - calls) == ("Second.\n", 2)
    assert {file.name: file.read_text() for file in project.iterdir()} == {"a": "two", "b": "two"}
    await athlete("rewind", "good")
    await run("Third.", session=session)
    assert "The second request" not in model.asked[-1].text


@pytest.mark.sandbox
async def test_a_command_cut_by_a_kill_can_be_undone(start, athlete, model, project):
    (project / "a").write_text("precious")
    model.script(call("run_shell", command="rm a; sleep 60"), "Done.")
    running = await start("Go.")
    await until(lambda: not (project / "a").exists())
    await running.end()
    await athlete("resume")
    await athlete("undo")
    assert (project / "a").read_text() == "precious"


async def test_the_users_own_git_settings_and_hooks_outlast_a_command(shell, project):
    sh(project, "git init -q app")
    sh(app := project / "app", "git config alias.st status")
    (hook := app / ".git/hooks/pre-commit").write_text("mine")
    await shell("cd app; git config user.name Ann; echo theirs > .git/hooks/pre-commit")
    await shell("cd app; git config alias.st log; git config core.pager cat")
    settings = sh(app, "git config --local --list")
    assert ("alias.st=status" in settings, "Ann" in settings, "pager" in settings) == (True, True, False)
    assert hook.read_text() == "mine"


async def test_nothing_is_put_back_through_a_link(shell, project, home, monkeypatch):
    monkeypatch.setenv("ATHLETE_PROTECT", "*.lock")
    for folder in (project / "deep", home / "other"):
        folder.mkdir()
        (folder / "a.lock").write_text(folder.name)
    await shell(f"rm -r deep; ln -s {home}/other deep")
    assert (home / "other/a.lock").read_text() == "other"


async def test_an_edit_of_the_users_counts_though_the_task_wrote_the_same_again(run, athlete, project):
    await run(
        write("a", "x"),
        lambda asked: (project / "a").write_text("mine") and call("read_file", path="a"),
        write("a", "x"),
        "Done.",
    )
    assert (await athlete("undo")).status == 1


async def test_a_rewind_brings_back_what_a_forced_undo_overwrote(run, athlete, project):
    await run(write("a", "x"), "Done.")
    (project / "a").write_text("mine")
    await athlete("undo", "--force")
    assert ((await athlete("rewind", "2")).status, (project / "a").read_text()) == (0, "mine")


@pytest.mark.sandbox
async def test_what_a_check_changed_can_be_undone(run, athlete, project):
    (project / "mine").write_text("precious")
    await run(
        call("todo_write", items=[{"id": "1", "text": "x", "status": "completed", "checks": ["rm -f mine"]}]), "Done."
    )
    await athlete("undo")
    assert (project / "mine").read_text() == "precious"


async def test_the_receipt_of_an_undone_task_says_so(run, athlete):
    await run(call("write_file", path="a.txt", content="x"), "Done.")
    report = (await athlete("undo")).err.strip()
    assert "a.txt" in report
    assert (await athlete("status", "--json")).json["receipt"].endswith(report)


UNTIDY = {
    "moved and linked": "mkdir archive; mv thesis archive/ && ln -s archive/thesis thesis",
    "out of packages": "mv node_modules/only.txt .",
    "out of an ignored folder": "mv raw/data.csv .; echo more >> raw/log",
    "renamed from GBK": "mv $'\\xb1\\xa8\\xb8\\xe6.txt' report.txt",
    "private and empty folders": "rm -r private empty",
    "times and modes": "touch -d 2001-01-01 thesis/one.txt; chmod 711 thesis; chmod -R a-w private",
    "files and folders swapped": "rm -r thesis .env.local; echo x > thesis; mkdir .env.local; touch .env.local/a",
    "folders swapped": "mv thesis t; mv private thesis; mv t private",
    "cleaned by git": "git init -q; git clean -qfdx -e .athlete",
}


@pytest.mark.parametrize("line", UNTIDY.values(), ids=UNTIDY)
async def test_undo_gives_back_the_very_same_tree_and_redo_the_one_after(shell, run, project, line):
    sh(project, "mkdir -p thesis/figures private empty/too node_modules raw api .athlete; chmod 700 private")
    files = [
        "thesis/one.txt",
        "thesis/figures/a",
        "private/one.txt",
        "node_modules/only.txt",
        "raw/data.csv",
        "raw/log",
    ]
    for name in [*files, os.fsdecode("报告.txt".encode("gbk")), ".env.local", "api/.env"]:
        (project / name).write_text(f"A_KEY={len(name)}{name.isascii()}")
        os.utime(project / name, (10**9, 10**9))
    (project / ".athlete/.athleteignore").write_text("raw/")
    before = tree(project, git=True)
    session = await shell(line)
    after = tree(project, git=True)
    assert after != before
    assert "no file changed" not in session.state.task.outcome.receipt
    await run(text="/undo", session=session)
    assert tree(project, git=True) == before
    await run(text="/redo", session=session)
    assert tree(project, git=True) == after


async def test_redo_brings_back_what_a_forced_undo_overwrote(run, athlete, project):
    await run([write("a", "x"), write("new/b", "x")], "Done.", text="Write two files.")
    for name in ("a", "new/b"):
        (project / name).write_text("mine")
    mine = tree(project)
    assert "Undone: “Write two files.”" in (await athlete("undo", "--force")).err
    assert tree(project) == {}
    assert ("Redone: “Write two files.”" in (await athlete("redo")).err, tree(project)) == (True, mine)
    assert "nothing to redo" in (await athlete("redo")).err


async def test_keep_leaves_what_the_user_edited_and_takes_back_the_rest(run, athlete, project):
    await run([write("a", "x"), write("b", "x")], "Done.")
    (project / "a").write_text("mine")
    assert "Left as they are: a" in (await athlete("undo", "--keep")).err
    assert {file.name: file.read_text() for file in project.iterdir()} == {"a": "mine"}


@pytest.mark.sandbox
async def test_what_the_user_put_in_the_way_is_asked_about_and_kept(run, athlete, project):
    sh(project, "mkdir folder; echo 1 > folder/a; echo 2 > file")
    before = tree(project)
    await run(command("rm -r folder file"), "Done.")
    sh(project, "echo mine > folder; mkdir file; echo mine > file/inside")
    mine, asked = tree(project), await athlete("undo")
    assert (asked.status, "folder" in asked.err, "file/inside" in asked.err, tree(project)) == (1, True, True, mine)
    assert ((await athlete("undo", "--force")).status, tree(project)) == (0, before)
    assert ((await athlete("redo")).status, tree(project)) == (0, mine)


async def test_undos_and_redos_go_in_order_across_sessions(run, athlete, project):
    first = await run(write("a", "1"), "Done.", write("c", "3"), "Done.")
    await run(write("b", "2"), "Done.")
    await run(write("a", "1"), "Done.", write("c", "3"), "Done.", session=first)
    seen = []
    for word in ("undo", "undo", "redo", "undo", "undo", "redo", "redo", "redo"):
        await athlete(word)
        seen.append("".join(sorted(file.name for file in project.iterdir())))
    assert seen == ["ab", "a", "ab", "a", "", "a", "ab", "abc"]


async def test_the_undo_of_a_rewind_can_be_redone(run, athlete, project):
    await run(write("a", "1"), write("a", "2"), "Done.")
    seen = []
    for words in (["rewind", "1"], ["undo"], ["redo"]):
        await athlete(*words)
        seen.append((project / "a").read_text())
    assert seen == ["1", "2", "1"]


async def test_an_undo_that_is_cut_short_loses_nothing(run, athlete, project, monkeypatch):
    session = await run([write("a", "x"), write("b", "x")], "Done.")
    (project / "a").write_text("mine")
    mine, unlink = tree(project), os.unlink

    def die_at_b(path, *rest, **options):
        if str(path) == str(project / "b"):
            raise RuntimeError("the power went")
        unlink(path, *rest, **options)

    with monkeypatch.context() as patched:
        patched.setattr("pathlib.Path.unlink", lambda path, missing_ok=False: path.exists() and die_at_b(path))
        await run(text="/undo force", session=session)
    assert [file.name for file in project.iterdir()] == ["b"]
    assert ((await athlete("undo")).status, tree(project)) == (0, {})
    assert ((await athlete("redo")).status, tree(project)) == (0, mine)


@pytest.mark.sandbox
async def test_a_diff_shows_no_key(run, athlete, project):
    (project / ".env.local").write_text("A_KEY=treasure")
    await run(command("rm .env.local; echo shown > a"), "Done.")
    shown = (await athlete("diff")).out
    assert ("+shown" in shown, ".env.local changed" in shown, "treasure" in shown) == (True, True, False)


@pytest.mark.sandbox
@pytest.mark.parametrize(
    ("line", "named"),
    [("mkdir empty", "empty/"), ("touch old", "old"), ("echo x >> node_modules/a/b.js", "node_modules/")],
)
async def test_the_receipt_names_a_change_that_is_no_new_content(run, project, line, named):
    sh(project, "mkdir -p node_modules/a; touch -d 2001-01-01 old node_modules/a/b.js")
    task = (await run(command(line), "Done.")).state.task
    assert (task.outcome.receipt, task.changed) == (f"○ the changes were not checked\nAlso changed: {named}", {})


@pytest.mark.sandbox
async def test_what_a_check_changed_before_it_was_killed_can_be_undone(start, athlete, model, project):
    (project / "mine").write_text("precious")
    model.script("Done.")
    running = await start("Go.", "--check", "! [ -e mine ] || { rm mine; sleep 60; }")
    await until(lambda: not (project / "mine").exists())
    await running.end()
    await athlete("resume")
    await athlete("undo")
    assert (project / "mine").read_text() == "precious"


@pytest.mark.sandbox
@pytest.mark.parametrize("line", ["mv notes old", "gzip notes", "cp notes old; echo new > notes"])
async def test_keeping_a_file_also_keeps_what_remains_of_its_earlier_content(run, athlete, project, line):
    sh(project, "echo precious > notes")
    await run(command(line), "Done.")
    sh(project, "echo fresh > notes")
    before, told = tree(project), (await athlete("undo", "--keep")).err
    assert (tree(project), "Nothing was taken back" in told, "only copy" in told) == (before, True, True)


async def test_what_a_forced_redo_replaced_comes_back_with_undo(run, athlete, project):
    sh(project, "echo first > a")
    await run(write("a", "task"), "Done.")
    await athlete("undo")
    sh(project, "echo mine > a")
    mine = tree(project)
    await athlete("redo", "--force")
    assert (project / "a").read_text() == "task"
    await athlete("undo")
    assert tree(project) == mine


@pytest.mark.sandbox
async def test_a_file_among_caches_is_watched_and_the_caches_are_not(run, project):
    sh(project, "mkdir .pytest_cache; echo only > .pytest_cache/report; touch m.py")
    session = await run(command("mv .pytest_cache/report report; python3 -m compileall -q ."), "Done.")
    assert session.state.task.outcome.receipt.split("\n")[1:] == ["Moved: .pytest_cache/report → report"]
    await run(text="/undo", session=session)
    assert (project / ".pytest_cache/report").read_text() == "only\n"


@pytest.mark.sandbox
@pytest.mark.skipif(bool(os.geteuid()), reason="only root can give a file away")
async def test_a_file_comes_back_as_its_owners(run, project):
    sh(project, "echo x > a; chown 1000:1001 a")
    await run(text="/undo", session=await run(command("rm -f a"), "Done."))
    assert sh(project, "stat -c %u:%g a") == "1000:1001\n"


@pytest.mark.parametrize("line", ["rm -r folder", "sed -i s/a/b/ folder/file"])
async def test_tags_access_lists_and_the_group_come_back(shell, athlete, project, line):
    (folder := project / "folder").mkdir()
    (file := folder / "file").write_text("a")
    nobody = 0xFFFFFFFF  # the owner may write, user 1234 may read, and the file's group may not
    entries = [(0x01, 6, nobody), (0x02, 4, 1234), (0x04, 0, nobody), (0x10, 4, nobody), (0x20, 0, nobody)]
    access_list = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(folder, "user.xdg.tags", "重要".encode())
        os.setxattr(file, "user.a-b,c", b"\0+:@")
        os.setxattr(file, "system.posix_acl_access", access_list)
    except OSError:
        pytest.skip("this file system has no extended attributes")
    os.chown(file, -1, max([os.getegid(), *os.getgroups()]) if os.geteuid() else 4321)

    def described():
        return [(path.stat().st_gid, {n: os.getxattr(path, n) for n in os.listxattr(path)}) for path in (folder, file)]

    before = described()
    await shell(line)
    for word in ("undo", "redo", "undo"):
        assert (await athlete(word)).status == 0
    assert (described(), file.read_text()) == (before, "a")
