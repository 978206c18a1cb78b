import pytest
from hypothesis import given
from hypothesis import strategies as st

from athlete.agent import skills
from tests.standins.model import call


def write(folder, front, encoding="utf-8"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "SKILL.md").write_text(f"---\n{front}\n---\nBody of {folder.name}.\n", encoding)
    return folder / "SKILL.md"


@pytest.mark.parametrize(
    ("front", "description"),
    [
        ("description: Use when: asked about #12", "Use when: asked about #12"),
        ("description: `pdf` files\n    and more\nversion: 1.0", "`pdf` files and more"),
        ("description: |\n  One\n\n  two", "One two"),
        ("name:\xa0mine\ndescription:\xa0One\xa0two", "One two"),
        ("description:\n  One\n  two", "One two"),
        ('description: "Say \\"hi\\""\nmetadata:', 'Say "hi"'),
        ("argument-hint: [a] [b]\nfolder: /\nalways: true\n# note\ndescription: no", "no"),
        ('description: 2024\nmetadata: {\n  "openclaw": {"emoji": "x"},\n}\nrequired_tools:\n- a', "2024"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_front_matter_is_read_as_people_write_it(tmp_path, front, description, encoding):
    skill = skills.read(write(tmp_path / "mine", front, encoding))
    assert (skill.name, skill.description, skill.body, skill.always) == ("mine", description, "Body of mine.", False)


@given(st.text(" ab:#[]{}&*!%@`-,'\"中"))
def test_any_prose_is_a_description(tmp_path_factory, text):
    file = write(tmp_path_factory.getbasetemp() / "prose", f"description: A{text}\nname: x")
    assert skills.read(file).description == " ".join(f"A{text}".split())


async def test_opening_a_skill_shows_the_tools_that_it_requires(use, model, project):
    write(project / "skills/mine", "description: Mine.\nrequired_tools: write_pdf, read_file, absent")
    await use(call("load_skill", name="mine"))
    assert model.asked[1].tools == [*model.asked[0].tools, "write_pdf"]


async def test_only_a_required_skill_without_triggers_is_open_from_the_start(use, model, project):
    write(project / "skills/ever", "description: E.\nload_mode: required\nrequired_tools: [write_pdf]")
    write(project / "skills/tests", "description: T.\nload_mode: required\ntrigger_keywords: test")
    write(project / "skills/named", "description: N.\nload_mode: manual")
    await use(call("list_files"))
    for asked in model.asked:
        assert (asked.text.count("Body of"), "Body of ever." in asked.text) == (1, True)
        assert "write_pdf" in asked.tools
        assert "T. (You must load" in asked.text and "N. (Only if the user" in asked.text


@pytest.mark.sandbox
async def test_commands_can_run_the_scripts_of_a_users_skill_but_not_change_them(use):
    write(folder := skills.user_folder() / "mine", "description: Mine.")
    (folder / "hello.sh").write_text("echo hello")
    assert "hello\n" in await use(call("run_shell", command=f"sh {folder}/hello.sh; touch {folder}/new"))
    assert not (folder / "new").exists()


def test_a_projects_skill_may_not_lead_out_of_it(project, home, caplog):
    write(home / "elsewhere", "description: Mine.")
    (project / "skills").mkdir()
    (project / "skills/linked").symlink_to(home / "elsewhere")
    assert "linked" not in skills.installed(project)
    assert "Skipped the skill" in caplog.text


async def test_the_model_is_told_which_requirements_of_a_skill_are_not_met(use, project):
    needs = '{"bins": ["sh", "pip", "no-such-program"], "anyBins": ["sh", "nor-this"], "env": ["SOME_KEY"]}'
    write(project / "skills/mine", f'description: Mine.\nmetadata: {{"openclaw": {{"requires": {needs}}}}}')
    assert [line for line in (await use(call("load_skill", name="mine"))).splitlines() if "needs" in line] == [
        "<athlete>This skill needs no-such-program, which is not installed on the machine.",
        "This skill needs the variable SOME_KEY, which commands do not get.</athlete>",
    ]
