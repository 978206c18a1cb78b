"""The document tools: MinerU, paging, and images for a model that can see."""

import re

import pytest

from athlete_tools.mineru import client
from tests import samples
from tests.standins.mineru import TOKEN, MinerU
from tests.standins.model import call, refusal

pytestmark = pytest.mark.slow


@pytest.fixture
async def mineru(project, monkeypatch):
    (project / "a.docx").write_bytes(samples.word("Read locally"))
    monkeypatch.setattr(client, "FIRST_PAUSE", 0.001)
    async with MinerU() as server:
        monkeypatch.setenv("MINERU_API_TOKEN", TOKEN)
        monkeypatch.setenv("MINERU_BASE_URL", f"{server.url}/api/v4")
        yield server


READ = call("mineru_doc_read", path="a.docx")


async def test_mineru_reads_the_same_content_once(use, mineru, project, monkeypatch):
    monkeypatch.setenv("MINERU_ENABLE_FORMULA", "false")
    (project / "b.docx").write_bytes(content := (project / "a.docx").read_bytes())
    results = await use(*(call("mineru_doc_read", path=path, pages="2, 4-6") for path in ("a.docx", "b.docx")))
    assert (results, mineru.uploads) == (["# Read by MinerU"] * 2, [content])
    (batch,) = mineru.batches
    assert (batch["files"][0]["page_ranges"], batch["enable_formula"], batch["model_version"]) == (
        "2,4-6",
        False,
        "vlm",
    )


async def test_nothing_is_sent_without_a_token_or_by_read_file(use, mineru, monkeypatch):
    assert "Read locally" in await use(call("read_file", path="a.docx"))
    monkeypatch.delenv("MINERU_API_TOKEN")
    assert "Read locally" in await use(READ)
    assert mineru.batches == []


async def test_when_mineru_fails_the_local_reader_steps_in_and_says_so(use, mineru, monkeypatch):
    mineru.states = ["failed"]
    assert re.search("MinerU was not used.*too blurred.*Read locally", await use(READ), re.DOTALL)
    monkeypatch.setenv("MINERU_API_TOKEN", "expired")
    assert re.search("renew MINERU_API_TOKEN.*Read locally", await use(READ), re.DOTALL)


async def test_a_slow_job_is_picked_up_later_without_a_second_upload(use, mineru, monkeypatch):
    mineru.states = ["running"]
    monkeypatch.setenv("MINERU_TIMEOUT_MS", "1500")
    assert "not finished yet" in await use(READ)
    mineru.states = ["done"]
    assert (await use(READ), len(mineru.uploads)) == ("# Read by MinerU", 1)


async def test_a_result_that_cannot_be_fetched_for_now_costs_no_second_upload(use, mineru):
    mineru.store_down = True
    assert "status 503" in await use(READ)
    mineru.store_down = False
    assert (await use(READ), len(mineru.uploads)) == ("# Read by MinerU", 1)


async def test_a_job_that_fails_with_a_code_gives_its_cure(use, mineru):
    mineru.states, mineru.failure = ["failed"], {"err_msg": "too many pages", "err_code": -60006}
    assert "at most 200 `pages`" in await use(READ)


@pytest.mark.parametrize("tool", ["read_file", "mineru_doc_read"])
async def test_a_long_document_comes_in_pages_and_loses_nothing(run, model, mineru, project, tool):
    mineru.markdown = text = "".join(f"<{n}>" for n in range(9000))
    (project / "a.docx").write_bytes(samples.word(text))

    def read_on(asked):
        more = re.search(r'path="(.+)", start_line=(\d+)', asked.last)
        return call("read_file", path=more[1], start_line=more[2]) if more else "Read."

    await run(call(tool, path="a.docx"), read_on)
    pages = [re.sub(r"\[Lines .*|\n", "", page) for page in model.asked[-1].results]
    assert (len(pages) > 2, "".join(pages)) == (True, text)


async def test_a_model_that_can_see_gets_the_image(use, model, project):
    (project / "a.png").write_bytes(samples.picture())
    await use([call("read_file", path="a.png"), call("list_files")])
    assert model.asked[-1].last[0]["image_url"]["url"].startswith("data:image/")


async def test_a_model_that_cannot_see_is_offered_an_image_only_once(run, model, project):
    (project / "a.png").write_bytes(samples.picture())

    def blind(move):
        return lambda asked: refusal(400, "unknown variant `image_url`") if "image_url" in asked.text else move

    session = await run(call("read_file", path="a.png"), blind(call("list_files")), blind("Done."))
    assert (session.row.status, sum("image_url" in asked.text for asked in model.asked)) == ("done", 1)


async def test_pages_asked_of_a_word_file_are_not_silently_ignored(use, project):
    (project / "a.docx").write_bytes(samples.word("All"))
    assert "no fixed pages" in await use(call("mineru_doc_read", path="a.docx", pages="2"))


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
async def test_the_advice_on_a_long_sheet_can_be_followed_to_the_letter(run, model, project, name):
    (project / name).write_text("Name\tNote\n" + "".join(f"row {n}\t{'words ' * 20}\n" for n in range(2, 400)))

    def read_on(asked):
        argument, rows = re.search(r'read on with (\w+)="(.+?)"', asked.last).groups()
        return call("read_spreadsheet", path=name, **{argument: rows})

    await run(call("read_spreadsheet", path=name), read_on, "Read.")
    first, second = model.asked[-1].results
    following = "| row {} |".format(re.search(r"Rows (\d+):", first)[1])
    assert (following in first, following in second) == (False, True)
