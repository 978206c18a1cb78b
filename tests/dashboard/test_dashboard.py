"""The dashboard, in a real Chromium and over plain HTTP."""

import asyncio
import contextlib
import re
import shutil
import signal
from pathlib import Path

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lxml import html
from msgspec import structs
from msgspec.json import encode
from playwright.async_api import async_playwright, expect

from athlete.fronts.web import figures, rendering
from athlete.fronts.web.server import open_dashboard
from athlete.host.channel import Text
from athlete.journal.events import JobEnded, JobStarted
from athlete.settings import sources
from athlete.settings.language import catalogue
from athlete.store import schedules
from athlete.store.opening import open_store
from athlete.store.store import Intake
from athlete_tools.browser import chromium
from tests.plans.script import opening, plan, step, write
from tests.standins.model import call
from tests.standins.server import until

pytestmark = pytest.mark.browser

HOSTILE = """<img src=x onerror="window.hit=1"><script>window.hit=1</script>"'></pre>[a](javascript:hit=1) {{7*7}}"""
expect.set_options(timeout=60_000)


@pytest.fixture
async def board(model, project):
    async with contextlib.AsyncExitStack() as stack:
        yield lambda: stack.enter_async_context(open_dashboard(sources.load(project, {}), project))


@pytest.fixture
async def visit(board, project):
    if not (path := chromium.find(sources.load(project, {}))):
        pytest.skip("Chromium is not installed")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=path, args=chromium.SWITCHES[1:], timeout=90_000)

        async def visit(session=None, **options):
            page = await browser.new_page(**options)
            page.set_default_timeout(60_000)
            await page.goto((await board()).link)
            await page.locator(f"#session-{session.row.id}" if session else "#text").click()
            return page

        yield visit
        await browser.close()


def http(access, **headers):
    return aiohttp.ClientSession(
        f"http://{access.hosts[0]}", headers={"Authorization": f"Bearer {access.token}"} | headers
    )


async def test_a_task_is_started_with_a_file_approved_and_undone(visit, model, project, monkeypatch):
    monkeypatch.setenv("ATHLETE_APPROVAL", "always")
    model.script(write("out.txt", "hello\n"), "Wrote it.")
    page = await visit()
    assert "token" not in page.url and not await page.context.cookies()
    await page.set_input_files("[name=files]", {"name": "季度 报告.txt", "mimeType": "text/plain", "buffer": b"1"})
    await page.keyboard.type("Write it down.")
    await page.keyboard.press("Control+Enter")
    await expect(page.locator("#question .added").last).to_contain_text("+hello")
    assert (project / "inbox/季度 报告.txt").read_bytes() == b"1"
    await page.fill("#text", "half a thought")
    await page.get_by_role("button", name="Approve", exact=True).press("Enter")
    await expect(page.locator("#head .badge")).to_have_text("done")
    await expect(page.locator("#text")).to_have_value("half a thought")
    await page.click("#changes summary")
    await expect(page.locator("#changes .diff")).to_contain_text("+hello")
    (project / "out.txt").write_text("mine")
    await page.click("#undo")
    await expect(page.locator("#notice")).to_contain_text("Nothing was changed")
    await page.check("[name=force]")
    await page.click("#undo")
    await until(lambda: not (project / "out.txt").exists())
    await page.click("#redo")
    await until(lambda: (project / "out.txt").exists())
    assert (project / "out.txt").read_text() == "mine"


async def test_on_a_phone_in_chinese_a_question_is_answered_and_the_task_stopped(visit, run, model):
    held = asyncio.Event()

    async def slow(_):
        await held.wait()
        return "Late."

    session = await run(call("ask_user", question="哪一个？" + "x" * 300), slow)
    token = rendering.language.set("zh")
    page = await visit(session, viewport={"width": 360, "height": 700})
    rendering.language.reset(token)
    await expect(page.locator("#question")).to_contain_text("等你处理")
    assert await page.locator("html").evaluate("e => e.scrollWidth") == 360
    await page.fill("#text", "蓝色")
    await page.get_by_role("button", name="发送").click()
    await until(lambda: "蓝色" in model.asked[-1].text)
    await page.click("#stop")
    await expect(page.locator("#head .badge")).to_have_text("已停止")
    held.set()


async def test_hostile_text_stays_text_and_a_delivered_page_has_no_rights(visit, run, tmp_path):
    probe = """<body><script>
    const tried = f => { try { return f() } catch { return "denied" } };
    fetch("/sessions").then(() => "reached", () => "denied").then(net =>
      document.body.textContent = [tried(() => localStorage.token), tried(() => parent.document.title), net])
    </script>"""
    steps = plan(
        *(step(n, *needs, text=HOSTILE, worker="lead", status="completed") for n, needs in (("a", ""), ("b", "a")))
    )
    session = await run(steps, write('"><b>.md', HOSTILE), write("page.htm", probe), HOSTILE, text=HOSTILE)
    page = await visit(session)
    await expect(page.locator("h1")).to_have_text(HOSTILE[:80])
    await page.click("#files summary >> nth=0")
    await expect(page.locator("#files .prose")).to_contain_text("<script>")
    await page.click("#files summary >> nth=1")
    await expect(page.frame_locator("iframe").locator("body")).to_have_text("denied,denied,denied")
    async with page.expect_download() as download:
        await page.click("#export")
    await (await download.value).save_as(file := tmp_path / "export.html")
    assert await page.evaluate("localStorage.token") not in file.read_text() and "/file/" not in file.read_text()
    exported = await page.context.browser.new_page()
    await exported.goto(file.as_uri())
    for each in (page, exported):
        assert await each.locator("main :is(script, img, b, [href^=javascript])").count() == 0
        assert await each.locator(".graph g").count() == 2 and await each.locator(".graph path").count() == 1
        await expect(each.locator(".is-user .words")).to_have_text(HOSTILE)
    await expect(exported.locator("#changes .diff")).to_contain_text("+<img")


async def test_a_reviewed_result_is_previewed_and_confirmed(visit, run, monkeypatch):
    monkeypatch.setenv("ATHLETE_RIGOR", "complex")
    picture = '<svg xmlns="http://www.w3.org/2000/svg" width="7" height="7"/>'
    moves = [
        plan(step("a", worker="lead", status="completed", files=[])),
        write("a.svg", picture),
        call("write_docx", path="b.docx", content="# Findings"),
        "Done.",
    ]
    session = await run(lambda asked: '{"findings": []}' if opening(asked).startswith("Review") else moves[asked.step])
    page = await visit(session)
    for name in ("a.svg", "b.docx"):
        await page.locator("#files").get_by_text(name).click()
    await expect(page.locator("#files img")).to_have_js_property("naturalWidth", 7)
    await expect(page.locator("#files .prose")).to_contain_text("Findings")
    await page.get_by_role("button", name="Confirm").click()
    await expect(page.locator(".is-done")).to_contain_text("confirmed by")


async def test_live_jobs_schedules_and_undelivered_messages_are_listed(board, run, project):
    row = (session := await run("Hello.")).row
    jobs = [JobStarted("1", "make ended", ""), JobEnded("1", "ended"), JobStarted("2", "make live", "")]
    with open_store(sources.load(project, {})) as store:
        await store.append(row, session.position, list(map(encode, jobs)), replies=[encode(Text("Stuck words"))])
        await store.update_mail(structs.replace((await store.undelivered(row.id))[0], problem=HOSTILE))
        daily = schedules.Schedule(row.channel, "", row.workspace, "s", "Water it", True, "", "UTC", "en", 4e9)
        await schedules.add(store, daily, 1, Intake(row))
    async with http(await board()) as client:
        text = html.fromstring(await (await client.get("/background")).text()).text_content()
    assert all(each in text for each in ("make live", "Water it", "Stuck words", HOSTILE)) and "make ended" not in text


async def test_a_request_needs_the_token_and_the_right_host_and_origin(board, run):
    session = await run(write("a.txt"), "Done.")
    access, path = await board(), f"/sessions/{session.row.id}"
    wrong = (
        {"Authorization": "Bearer é"},
        {"Host": "rebound.test"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    )
    for headers in wrong:
        async with http(access, **headers) as client:
            assert {(await client.get(path)).status, (await client.post(f"{path}/undo")).status} <= {401, 403}
    async with http(access, Authorization="") as client:
        link = access.file_link(session.row.id, "a.txt")
        assert (await (file := await client.get(link)).text()) == "x"
        assert file.headers["Content-Security-Policy"].startswith("sandbox")
        assert (await client.get(link.replace("a.txt", "b.txt"))).status == 401
        assert (await client.get(access.file_link(session.row.id, "../.bashrc"))).status == 400
    async with http(access) as client:
        assert (await client.post("/sessions", data={"text": " "})).status == 400
        assert (await client.get("/sessions/none")).status == 404
        assert (await client.get(f"{path}?page=-1")).status == (await client.get("/background")).status == 200


async def test_a_chats_question_is_answered_through_its_own_service(board, serve, telegram, model):
    model.script(call("ask_user", question="Which?", options=["Red", "Blue"]), lambda asked: f"Took {asked.last}")
    await serve()
    telegram.say(1, "Pick one.")
    await until(lambda: model.asked)
    async with http(await board()) as client:

        async def found(path, query):
            async with asyncio.timeout(60):
                while not (hits := html.fromstring(await (await client.get(path)).text()).xpath(query)):
                    await asyncio.sleep(0.05)
            return hits[-1]

        path = (await found("/sessions", "//*[@id='waiting']//a/@href"))[1:]
        await client.post(f"{path}/message", data={"button": await found(path, "//button[@name='button']/@value")})
        assert "Blue" in await found(path, "//li[@class='is-model']//p[starts-with(., 'Took')]/text()")


async def test_a_chat_command_or_a_broken_form_is_refused_and_starts_nothing(board):
    async with http(await board()) as client:
        refused = await client.post("/sessions", data={"text": "/undo force"})
        assert refused.status == 400 and "buttons" in await refused.text()
        for kind in ("multipart/form-data", "multipart/form-data; boundary=a", "application/x-www-form-urlencoded"):
            assert (await client.post("/sessions", data=b"text=\xff", headers={"Content-Type": kind})).status == 400
        assert "#/sessions/" not in await (await client.get("/sessions")).text()


async def test_a_session_of_another_folder_names_it_and_an_export_does_not_bring_it_back(run, project, home):
    path = f"/sessions/{(await run(write('a.txt'), 'Done.')).row.id}"
    shutil.rmtree(project)
    (other := home / "other").mkdir()
    async with open_dashboard(sources.load(other, {}), other) as access, http(access) as client:
        assert str(project) in await (await client.get(path)).text()
        assert "+x" in await (await client.get(f"{path}/export")).text()
    assert not project.exists()


async def test_on_a_phone_a_new_entry_leaves_the_reader_where_they_were(visit, run):
    session = await run("\n".join(["A line."] * 80))
    page = await visit(session, viewport={"width": 360, "height": 700})
    await page.locator(".timeline").evaluate("e => e.scrollTop = 300")
    await run("Newer.", session=session)
    await expect(page.locator(".timeline")).to_contain_text("Newer.")
    assert await page.locator(".timeline").evaluate("e => e.scrollTop") >= 300


@pytest.mark.sandbox
async def test_a_task_cannot_read_the_tokens_file(start, use):
    process = await start("dashboard")
    file = Path((await until(lambda: re.search(r"/.*\.url", process.logs[0].read_text())))[0])
    results = await use(call("run_shell", command=f"cat {file}"), call("read_file", path=str(file)))
    assert "exit status 1" in results[0] and file.read_text().partition("#token=")[2] not in str(results)


async def test_the_command_keeps_its_token_out_of_a_log(start, project):
    process = await start("dashboard")
    file = Path((await until(lambda: re.search(r"/.*\.url", process.logs[0].read_text())))[0])
    token = file.read_text().partition("#token=")[2]
    assert file.parent == sources.state_folder(sources.load(project, {})) and file.stat().st_mode & 0o777 == 0o600
    ended = await process.end(signal.SIGTERM)
    assert ended.status == 0 and token not in ended.out + ended.err and not file.exists()


def test_every_message_that_a_template_names_exists():
    text = "".join(file.read_text() for file in Path(rendering.__file__).with_name("templates").iterdir())
    assert set(re.findall(r"""["'](dashboard_\w+)["']""", text)) <= catalogue().keys()


@given(st.lists(st.integers(0, 10**6), max_size=300))
def test_a_plot_has_few_bars_and_loses_nothing(values):
    assert len(bars := figures.bars(values)) <= figures.MOST_BARS and sum(bars) == sum(values)


async def test_the_preview_of_a_deleted_file_says_so_and_offers_no_download(board, run, project):
    session = await run(write("a.txt", "x"), "Done.")
    (project / "a.txt").unlink()
    async with http(await board()) as client:
        text = await (await client.get(f"/sessions/{session.row.id}/preview?name=a.txt")).text()
    assert "no longer in the workspace" in text and "list_files" not in text and "download" not in text
