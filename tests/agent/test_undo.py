"""Changes can be seen and taken back, and the user's own edits are never lost."""

import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from athlete.workspace import snapshots, versions
from tests.standins.model import call
from tests.standins.server import until


def write(path, content):
    return call("write_file", path=path, content=content)


def tree(folder):
    files = [path for path in folder.rglob("*") if path.is_symlink() or path.is_file()]
    return {
        str(path.relative_to(folder)): (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.read_bytes(),
        )
        for path in files
    }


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
    assert ((await athlete("resume")).out, len(model.asked) - calls, tree(project)) == ("Second.\n", 2, whole)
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


@pytest.mark.sandbox
async def test_what_has_no_copy_is_said(run, athlete, project, home, monkeypatch):
    monkeypatch.setattr(versions, "LARGEST_FILE", 10)
    (project / "app").mkdir()
    for name, text in {"big": "x" * 11, "small": "x", "app/.env": "A_KEY=gem"}.items():
        (project / name).write_text(text)
    session = await run(call("run_shell", command="rm big small app/.env"), "Done.")
    assert "cannot be taken back: app/.env, big" in session.state.task.outcome.receipt
    assert "cannot be taken back: app/.env, big" in (await athlete("undo")).err
    assert (project / "small").exists()
    assert not any(b"gem" in file.read_bytes() for file in (home / ".local").rglob("files/*"))


def test_old_copies_are_dropped_but_no_current_one(tmp_path):
    store = versions.Versions(tmp_path)
    old, current, young = (store.put(data) for data in (b"old", b"current", b"young"))
    for name in (old, current):
        os.utime(tmp_path / name, (0, 0))
    store.prune({current})
    assert [store.get(name) for name in (old, current, young)] == [None, b"current", b"young"]


moves = st.lists(
    st.tuples(st.sampled_from(["a", "b", "d", "d/a", "d/e/长"]), st.sampled_from([None, "", "x", "y"])), max_size=6
)


@settings(max_examples=40)
@given(st.lists(moves, min_size=2, max_size=4))
def test_the_edits_since_a_snapshot_are_exactly_what_differs(tmp_path_factory, rounds):
    root, state = tmp_path_factory.mktemp("root"), tmp_path_factory.mktemp("state")
    store = snapshots.Snapshots(root, state, state)
    for number, changes in enumerate(rounds):
        before, snapshot = tree(root), store.take()
        for name, content in changes:
            shutil.rmtree(path) if (path := root / name).is_dir() else path.exists() and path.unlink()
            if content is not None and not any(folder.is_file() for folder in path.parents):
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(content)
        store = snapshots.Snapshots(root, state, state) if number % 2 else store  # as after a restart
        after, edits = tree(root), store.edits_since(snapshot)
        assert {edit.path for edit in edits} == {name for name in before | after if before.get(name) != after.get(name)}
        assert all(store.versions.get(edit.before) == before[edit.path][1] for edit in edits if edit.before)


@pytest.fixture(params=[pytest.param(name, marks=pytest.mark.sandbox(name)) for name in ("bubblewrap", "landlock")])
def shell(request, run, monkeypatch):
    monkeypatch.setenv("ATHLETE_SANDBOX", request.param)
    return lambda command: run(call("run_shell", command=command), "Done.")


def git(folder, line):
    line = f"git -c user.name=a -c user.email=a@b {line}"
    return subprocess.run(line, shell=True, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(("command", "protect"), [("mv big new", ""), ("gzip big", ""), ("mv big new", "new")])
async def test_what_remains_of_a_file_without_a_copy_is_never_removed(
    shell, athlete, project, monkeypatch, command, protect
):
    monkeypatch.setattr(versions, "LARGEST_FILE", 100)
    monkeypatch.setenv("ATHLETE_PROTECT", protect)
    (project / "big").write_text("x" * 1000)
    await shell(command)
    assert "These new files stay" in (await athlete("undo")).err
    assert [file.name for file in project.iterdir()] in (["new"], ["big.gz"])


async def test_undo_restores_a_repository_that_was_started_anew(shell, run, project):
    git(project, "init -q app")
    git(project / "app", "commit --allow-empty -m precious")
    await run(text="/undo", session=await shell("cd app; rm -rf .git; git init -q"))
    assert "precious" in git(project / "app", "log")


async def test_undo_leaves_a_commit_and_a_repacking_alone(shell, run, project):
    git(project, "init -q")
    git(project, "commit --allow-empty -m first")
    commit = "git -c user.name=a -c user.email=a@b commit -qm second"
    await run(text="/undo", session=await shell(f"touch a; git add a; {commit}; git repack -adq"))
    assert ("second" in git(project, "log"), (project / "a").exists()) == (True, False)


async def test_the_users_own_git_settings_and_hooks_outlast_a_command(shell, project):
    git(project, "init -q app")
    git(app := project / "app", "config alias.st status")
    (hook := app / ".git/hooks/pre-commit").write_text("mine")
    await shell("cd app; git config user.name Ann; echo theirs > .git/hooks/pre-commit")
    await shell("cd app; git config alias.st log; git config core.pager cat")
    settings = git(app, "config --local --list")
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


def test_a_file_that_is_no_longer_ignored_does_not_count_as_new(project, home, monkeypatch):
    monkeypatch.setattr(snapshots, "CLOCK_GRAIN", -1)
    (project / ".athlete").mkdir()
    (rules := project / ".athlete/.athleteignore").write_text("*.csv")
    (project / "a.csv").write_text("precious")
    (store := snapshots.Snapshots(project, home / "state", home / "state")).take()
    rules.unlink()
    assert "a.csv" in store.files()


def test_a_torn_copy_is_made_again(tmp_path):
    store = versions.Versions(tmp_path)
    (tmp_path / store.put(b"whole")).write_bytes(b"")
    assert store.get(store.put(b"whole")) == b"whole"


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
