import pytest

from tests.standins.model import call

EDIT = call("edit_file", path="db/schema.sql", old_string="old", new_string="new")


@pytest.fixture
def schema(project, monkeypatch):
    monkeypatch.setenv("ATHLETE_PROTECT", "db/, *.lock")
    (project / "db").mkdir()
    (file := project / "db/schema.sql").write_text("old\n")
    return file


async def test_a_protected_change_shows_its_diff_and_waits_across_processes(athlete, model, schema):
    model.script([call("write_file", path="free", content=""), EDIT], "Done.")
    waiting = await athlete("Go.")
    assert (waiting.status, "-old\n+new" in waiting.out, schema.read_text()) == (4, True, "old\n")
    assert ((await athlete("approve")).status, schema.read_text(), len(model.asked)) == (0, "new\n", 2)


@pytest.mark.parametrize("answer", ["/reject", "No, rename it instead."])
async def test_whatever_does_not_approve_refuses(run, model, schema, answer):
    await run(text=answer, session=await run(EDIT, "Left alone."))
    assert (schema.read_text(), "did not approve" in model.asked[-1].results[0]) == ("old\n", True)
    assert ("rename it" in model.asked[-1].text) == ("rename it" in answer)


async def test_an_approval_is_void_once_the_file_has_changed(run, schema):
    session = await run(EDIT, "Done.")
    schema.write_text("old, and edited by the user\n")
    session = await run(text="/approve", session=session)
    assert ("edited by the user" in session.state.question.text, "new" in schema.read_text()) == (True, False)


async def test_a_patch_cannot_slip_a_protected_file_in(run, schema):
    patch = "--- /dev/null\n+++ b/free\n+x\n--- /dev/null\n+++ b/deep/a.lock\n+x\n"
    assert "b/deep/a.lock" in (await run(call("apply_patch", patch=patch))).state.question.text


@pytest.mark.sandbox
async def test_a_command_cannot_change_a_protected_file(run, model, schema, project):
    (project / "deep").mkdir()
    (project / "deep/a.lock").write_text("old")
    await run(
        call("run_shell", command="for f in db/schema.sql db/more deep/a.lock b.lock free; do echo x > $f; done"),
        "Done.",
    )
    found = {file.name: file.read_text() for file in project.rglob("*") if file.is_file()}
    assert (found, "Undone" in model.asked[-1].last) == ({"schema.sql": "old\n", "a.lock": "old", "free": "x\n"}, True)


async def test_always_asks_for_every_change_until_the_kind_is_allowed(run, project, monkeypatch):
    monkeypatch.setenv("ATHLETE_APPROVAL", "always")
    writes = [call("write_file", path=name, content="x") for name in "abc"]
    session = await run(call("list_files"), *writes, call("run_shell", command="touch d"), "Done.")
    assert "b/b" in (await run(text="1", session=session)).state.question.text
    assert "touch d" in (await run(text="2", session=session)).state.question.text
    assert sorted(file.name for file in project.iterdir()) == ["a", "b", "c"]


async def test_with_no_sandbox_each_command_and_check_needs_approval(athlete, model, project, monkeypatch):
    monkeypatch.setenv("ATHLETE_SANDBOX", "none")
    model.script(call("run_shell", command="echo ``` \x1b[2K > made"), "Done.")
    waiting = await athlete("run", "Go.", "--check", "touch checked")
    assert (waiting.status, "````sh\necho ``` \\x1b[2K > made\n````" in waiting.out) == (4, True)
    assert ((await athlete("reject")).status, list(project.iterdir())) == (4, [])
    assert ((await athlete("approve")).status, (project / "checked").exists()) == (0, True)


@pytest.mark.sandbox
async def test_a_command_can_ask_to_leave_the_sandbox_and_a_changed_script_asks_again(run, project, home):
    (script := project / "s.sh").write_text("echo one > ~/outside")
    session = await run(call("run_shell", command="sh s.sh", outside=True), "Done.")
    script.write_text("echo two > ~/outside")
    assert (await run(text="/approve", session=session)).row.status == "waiting"
    await run(text="/approve", session=session)
    assert (home / "outside").read_text() == "two\n"


async def test_only_the_owner_can_let_a_command_out(serve, chat, model):
    model.script(call("run_shell", command="true", outside=True), lambda asked: asked.last)
    await serve()
    chat.say(2, "Go.")
    await chat.sees("Only Athlete's owner")
    chat.say(1, "Go.")
    question = await chat.sees("outside the sandbox, with")
    chat.say(2, "/approve")
    await chat.sees("Nothing waits")
    chat.press(1, question, "Approve")
    assert (await chat.sees("(no output)")).user == 1


async def test_an_approval_is_void_once_a_script_in_the_commands_folder_has_changed(run, project, monkeypatch):
    monkeypatch.setenv("ATHLETE_SANDBOX", "none")
    (project / "my app").mkdir()
    (script := project / "my app/s.sh").write_text("echo one")
    session = await run(call("run_shell", command="sh s.sh", cwd="my app"), "Done.")
    script.write_text("echo two")
    assert (await run(text="/approve", session=session)).row.status == "waiting"


@pytest.mark.sandbox
@pytest.mark.parametrize(("name", "value"), [("ATHLETE_APPROVAL", "always"), ("ATHLETE_MODE", "read-only")])
async def test_a_check_of_the_models_own_is_no_way_around_a_guard(run, project, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    step = {"id": "1", "text": "Look", "status": "completed", "checks": ["touch made"]}
    session = await run(call("todo_write", items=[step]), "Done.")
    assert ((project / "made").exists(), session.row.status == "done") == (False, False)
