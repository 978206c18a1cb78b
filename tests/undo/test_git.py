"""Undo covers git's refs, stash and HEAD, and never rewrites what has been pushed."""

import pytest

from tests.undo.trees import command, history, sh, tree

pytestmark = [pytest.mark.slow, pytest.mark.sandbox]

LOSING = {
    "git branch -D side; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now": "git side",
    "git stash drop -q stash@{1}": "git reflog",
    "echo 3 > a; git commit -qam third": "git main",
    "git reset -q --hard HEAD~1": "git main",
    "git checkout -q side": "git HEAD",
    "git checkout -qb new; git tag v1; git pack-refs --all": "git new",
    "git add untracked": "git index",
    "git rebase -q side": "git main",
}


@pytest.fixture
def repository(project):
    sh(project, "git init -qb main; echo 1 > a; git add a; git commit -qm first")
    sh(project, "git checkout -qb side; echo s > s; git add s; git commit -qm aside; git checkout -q main")
    sh(
        project,
        "echo 2 > a; git commit -qam second; for n in 1 2; do echo $n$n > a; git stash -q; done; touch untracked",
    )
    return project


@pytest.fixture
def remote(repository):
    """It lies in the workspace, since that is all that a command can reach."""
    sh(repository, "git init -q --bare remote.git; git remote add origin remote.git; git push -q origin main")
    sh(repository, "echo remote.git/ >> .git/info/exclude")
    return repository / "remote.git"


@pytest.mark.parametrize("line", LOSING)
async def test_what_git_did_is_named_undone_and_redone(run, repository, line):
    before = tree(repository), history(repository)
    session = await run(command(line), "Done.")
    after = tree(repository), history(repository)
    assert LOSING[line] in session.state.task.outcome.receipt
    await run(text="/undo", session=session)
    assert (tree(repository), history(repository)) == before
    assert sh(repository, "git status --short") == "?? untracked\n"
    await run(text="/redo", session=session)
    assert (tree(repository), history(repository)) == after


async def test_looking_at_a_repository_changes_nothing(run, athlete, repository):
    sh(repository, "touch -d 2001-01-01 a")  # so that git writes its index anew
    session = await run(command("git status; git log; git diff"), "Done.")
    assert "no file changed" in session.state.task.outcome.receipt
    assert "nothing to undo" in (await athlete("undo")).err


async def test_the_users_own_housekeeping_is_not_in_the_way(run, athlete, repository):
    before = history(repository)
    await run(command("git branch new; echo 3 > a; git commit -qam third"), "Done.")
    after = history(repository)
    sh(repository, "git gc -q; touch a; git status")
    assert ((await athlete("undo")).status, history(repository)) == (0, before)
    sh(repository, "git gc -q --prune=now")
    assert ((await athlete("redo")).status, history(repository)) == (0, after)


async def test_a_later_commit_of_the_users_is_asked_about(run, athlete, repository):
    await run(command("echo 3 > a; git commit -qam third"), "Done.")
    sh(repository, "git add untracked; git commit -qm mine")
    mine, asked = history(repository), await athlete("undo")
    assert (asked.status, "git main" in asked.err, history(repository)) == (1, True, mine)
    await athlete("undo", "--keep")
    assert (history(repository), (repository / "a").read_text()) == (mine, "2\n")


@pytest.mark.parametrize("by_the_task", [True, False])
async def test_a_pushed_commit_stays(run, athlete, repository, remote, by_the_task):
    await run(command("echo 3 > a; git commit -qam third" + "; git push -q origin main" * by_the_task), "Done.")
    sh(repository, "git push -q origin main")
    pushed, asked = (history(repository), sh(remote, "git log --oneline main")), await athlete("undo")
    assert (asked.status, "commits of main are on a remote" in asked.err) == (1, True)
    assert "stay where they are" in (await athlete("undo", "--force")).err
    assert (history(repository), sh(remote, "git log --oneline main")) == pushed
    assert sh(repository, "git status --short -uno; cat a") == " M a\n2\n"


async def test_a_pushed_branch_stays_while_the_checkout_goes_back(run, athlete, repository, remote):
    await run(command("git checkout -qb new; echo 3 > a; git commit -qam third; git push -q origin new"), "Done.")
    assert "on a remote: new" in (await athlete("undo")).err
    assert (
        sh(repository, "git branch --show-current; git status --short -uno; git show new:a origin/new:a")
        == "main\n3\n3\n"
    )


async def test_a_pull_can_be_undone(run, athlete, repository, remote):
    sh(
        repository,
        "git clone -qb main ./remote.git/ ../other; cd ../other; echo 3 > a; git commit -qam third; git push -q",
    )
    await run(command("git pull -q --ff-only origin main"), "Done.")
    assert ((await athlete("undo")).status, sh(repository, "git show main:a origin/main:a; cat a")) == (0, "2\n3\n2\n")


@pytest.mark.parametrize(
    "line", ["rm -rf app", "cd app; rm -rf .git; git init -q", "rm -rf app; git clone -q other app"]
)
async def test_undo_restores_a_repository_that_was_destroyed(run, project, line):
    for name in ("app", "other"):
        sh(
            project,
            f"git init -qb main {name}; cd {name}; echo {name} > a; git add a; git commit -qm {name}; git gc -q",
        )
    await run(text="/undo", session=await run(command(line), "Done."))
    assert sh(project / "app", "git fsck --no-dangling; git log --format=%s; git status --short") == "app\n"


async def test_a_commit_that_a_forced_undo_took_off_its_branch_outlasts_gits_collector(run, athlete, repository):
    await run(command("echo 3 > a; git commit -qam third"), "Done.")
    sh(repository, "echo mine > b; git add b; git commit -qm mine; git rm -q --cached b; rm b; git commit -qm gone")
    mine = history(repository)
    await athlete("undo", "--force")
    sh(repository, "git gc -q --prune=now")
    assert ((await athlete("redo")).status, history(repository), sh(repository, "git show main~:b")) == (
        0,
        mine,
        "mine\n",
    )


async def test_no_branch_is_pointed_at_a_commit_that_the_user_has_destroyed(run, athlete, repository):
    await run(command("git branch -qD side"), "Done.")
    sh(repository, "git reflog expire --expire=now HEAD; git gc -q --prune=now")
    assert "cannot be restored: .git/refs/heads/side" in (await athlete("undo")).err
    assert "side" not in history(repository)


@pytest.mark.parametrize(
    ("tasks", "users"),
    [
        ("git branch new", "git checkout -q new"),
        ("git branch new", "git worktree add -q ../other new"),
        ("cd untouched; git init -qb new; git commit -qm one --allow-empty", "cd untouched; git branch mine"),
    ],
)
async def test_undo_asks_before_it_removes_what_the_user_has_built_on(run, athlete, repository, tasks, users):
    (repository / "untouched").mkdir()
    await run(command(tasks), "Done.")
    sh(repository, users)
    before = tree(repository, git=True)
    assert "--keep" in (await athlete("undo")).err
    assert "Left as they are: git" in (await athlete("undo", "--keep")).err
    assert tree(repository, git=True).keys() >= {name for name in before if "refs/heads" in name and "logs" not in name}


async def test_keeping_a_file_keeps_the_stash_that_holds_its_earlier_content(run, athlete, repository):
    sh(repository, "echo unfinished > a")
    await run(command("git stash -q"), "Done.")
    sh(repository, "echo later > a")
    await athlete("undo", "--keep")
    assert "+unfinished" in sh(repository, "git stash show -p")


async def test_a_remote_inside_the_workspace_is_not_rewound(run, athlete, repository, remote):
    sh(repository, "echo 3 > a; git commit -qam third")
    await run(command("git push -q origin main"), "Done.")
    assert "stay where they are" in (await athlete("undo")).err
    assert "third" in sh(remote, "git log --oneline main")


@pytest.mark.parametrize("objects", ["sha1", "sha256"])
async def test_the_index_counts_as_changed_only_if_what_it_says_has(run, project, objects):
    sh(project, f"git init -q --object-format={objects}; echo 1 > a; git add a; git commit -qm a; touch -d 2001-1-1 a")
    assert "no file changed" in (await run(command("git status"), "Done.")).state.task.outcome.receipt
    assert "git index" in (await run(command("git update-index --skip-worktree a"), "Done.")).state.task.outcome.receipt


async def test_a_git_that_never_answers_holds_up_nothing(chatting, model, repository, monkeypatch):
    monkeypatch.setattr("athlete.workspace.snapshots.git.PATIENCE", 1)
    model.script(command("git branch x; rm -f .git/packed-refs; mkfifo .git/packed-refs"), "Done.")
    async with chatting() as room:
        await room.say("Go.")
        assert "git gave no answer" in await room.say("/undo")
