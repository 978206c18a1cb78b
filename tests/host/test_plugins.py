import re
import signal
import tomllib
from pathlib import Path

import pytest

from tests.standins.model import call
from tests.standins.server import until

TESTS = Path(__file__).parents[1]
MANUALS = {"today": TESTS.parent / "docs/reference/extending.md", "0.1.0": TESTS / "released/extending.md"}
BROKEN = {
    "athlete.tools": {
        "absent": "no_such_module:x",
        "no_tool": "os:getcwd",
        "twin": "athlete_tools.planning.tools:TOOLS",
    },
    "athlete.channels": {"no_channel": "builtins:str", "exits": "sys:exit"},
}


@pytest.fixture(params=MANUALS)
def site(request, tmp_path):
    """The manual's examples as an installed package, which has broken entry points too."""
    page = MANUALS[request.param].read_text()
    (info := tmp_path / "site/example-1.0.dist-info").mkdir(parents=True)
    for code, name in re.findall(r"```python\n(# (\S+)\n.*?)```", page, re.DOTALL):
        (info.parent / name).write_text(code)
    groups = tomllib.loads(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])["project"]["entry-points"]
    lines = [f"[{g}]\n" + "".join(f"{k} = {v}\n" for k, v in (groups[g] | BROKEN[g]).items()) for g in groups]
    (info / "entry_points.txt").write_text("".join(lines))
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: example\nVersion: 1.0\nSummary: Counts words.\n")
    return str(info.parent)


async def test_the_manuals_tool_and_channel_work_beside_broken_plugins(site, start, model, project, tmp_path):
    (spool := tmp_path / "spool").mkdir()
    (spool / "1.in").write_text("How many words?")
    (project / "a.txt").write_text("one two three")
    model.script(call("load_skill", name="words"), call("count_words", path="a.txt"), lambda a: f"It has {a.last}.")
    service = await start("serve", PYTHONPATH=site, SPOOL_FOLDER=str(spool))
    await until(lambda: any("It has 3." in file.read_text() for file in spool.glob("*.out")))
    ended = await service.end(signal.SIGTERM)
    assert set(re.findall(r"Skipped the plug-in (\w+)", ended.err)) == {n for group in BROKEN.values() for n in group}
    assert "- words: Counts words." in model.asked[0].text
    assert ["count_words" in asked.tools for asked in model.asked] == [False, True, True]


async def test_a_channel_that_is_not_set_up_is_not_served(site, athlete, model):
    assert "No channel is set up" in (await athlete("serve", PYTHONPATH=site)).err


async def test_a_skill_without_a_folder_opens_none_to_the_model(site, use, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(site)
    monkeypatch.chdir(site)
    assert (await use(call("read_file", path=f"{site}/word_tools.py"))).startswith("Error")
