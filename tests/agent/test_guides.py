import pytest

from athlete.settings import sources
from tests.plans.script import cast, plan, step
from tests.standins.model import call


def put(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / f"{name.replace('_', '.')}.md").write_text(text)


def system(asked):
    return asked.messages[0]["content"]


class TestInsideARepository:
    @pytest.fixture
    def project(self, home):
        put(home, AGENTS="Rule outside.")
        put(home / "repo", AGENTS="Rule of the root.")
        (home / "repo/.git").mkdir()
        put(home / "repo/app", AGENTS="Rule replaced.", AGENTS_override="Rule of the app.")
        return home / "repo/app"

    async def test_files_are_read_from_the_root_down(self, run, model):
        await run("Done.")
        rules = [line for line in system(model.asked[0]).splitlines() if line.startswith("Rule")]
        assert rules == ["Rule of the root.", "Rule of the app."]

    async def test_a_long_file_is_cut_and_crowds_out_no_other(self, run, model, project, caplog):
        put(project.parent, AGENTS="长" * 100_000)
        await run("Done.")
        text = system(model.asked[0])
        assert ("Rule of the app." in text, "left out" in text, len(text.encode()) < 36_000) == (True, True, True)
        assert "Shorten it" in caplog.text


@pytest.mark.parametrize("before", ["Old rule.", ""])
async def test_an_edit_counts_from_the_next_session(run, model, project, before):
    put(project, AGENTS=before)
    session = await run("Done.")
    put(project, AGENTS="New rule.")
    await run(session=session)
    await run()
    first, second, fresh = map(system, model.asked)
    assert (first == second, before in first, "New rule." in fresh) == (True, True, True)


@pytest.mark.parametrize(("target", "read"), [("CLAUDE.md", True), ("../diary.md", False), ("keys.txt", False)])
async def test_a_link_is_followed_only_to_markdown_in_the_workspace(run, model, project, target, read, caplog):
    (project / target).write_text("Linked words.")
    (project / "AGENTS.md").symlink_to(target)
    await run("Done.")
    assert ("Linked words." in model.asked[0].text, "Skipped" in caplog.text) == (read, not read)


async def test_a_deeper_file_comes_once_when_its_folder_is_touched(run, model, project):
    for name in ("read", "written", "untouched", "inbox"):
        put(project / name, AGENTS=f"Rule of {name}.", a="A", b="B")
    reads = [call("read_file", path=path) for path in ("read/a.md", "read/b.md", "inbox/a.md")]
    await run(reads, call("write_file", path="written/deep/c.txt", content="C"), reads, "Done.")
    names = ("read", "written", "untouched", "inbox")
    counts = [[asked.text.count(f"Rule of {name}.") for name in names] for asked in model.asked]
    assert counts == [[0, 0, 0, 0], [1, 0, 0, 0], [1, 1, 0, 0], [1, 1, 0, 0]]


async def test_the_rules_outlast_compaction(run, model, project, monkeypatch):
    monkeypatch.setenv("ATHLETE_CONTEXT_TOKENS", "8000")
    put(project, AGENTS="Rule of the root.")
    put(project / "sub", AGENTS="Rule of sub.", a="A")

    def move(asked):
        return "Notes." if not asked.tools else "Done." if asked.last == "A" or "Rule of" in asked.last else read

    read, session = call("read_file", path="sub/a.md"), None
    for _ in range(5):
        session = await run(move, text="word " * 1200, session=session)
    assert any(not asked.tools for asked in model.asked)
    assert all(rule in model.asked[-1].text for rule in ("Rule of the root.", "Rule of sub."))


async def test_a_worker_gets_what_its_lead_got(run, model, project):
    put(project, AGENTS="Old rule.")
    await run(cast([call("write_file", path="AGENTS.md", content="New rule."), plan(step("a")), "Done."]))
    assert (project / "a").exists()
    assert all("Old rule." in system(asked) for asked in model.asked)


@pytest.mark.parametrize(("agents", "read"), [("", "Rule for Claude."), ("Rule for all.", "Rule for all.")])
async def test_claude_md_is_read_where_there_is_no_agents_md(run, model, project, agents, read):
    put(project, AGENTS=agents, CLAUDE="Rule for Claude.")
    await run("Done.")
    assert [line for line in system(model.asked[0]).splitlines() if line.startswith("Rule")] == [read]


async def test_the_owners_own_file_comes_first_and_reaches_no_guest(chatting, model, project, home):
    put(project, AGENTS="Rule of the project.")
    put(home / "dotfiles", rules="Rule of mine.")
    put(sources.user_file().parent)
    sources.user_file().with_name("AGENTS.md").symlink_to(home / "dotfiles/rules.md")
    async with chatting() as room:
        await room.say("Hello.")
        await room.say("Hello.", "2")
    rules = [[line for line in system(asked).splitlines() if line.startswith("Rule")] for asked in model.asked]
    assert rules == [["Rule of mine.", "Rule of the project."], []]
