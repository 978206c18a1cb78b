"""The browser tools and the gate's check of a web page, in a real Chromium and on loopback servers."""

import asyncio
import os
import re
import shutil
import socket
from types import SimpleNamespace

import psutil
import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from athlete.journal.events import Check
from athlete.net.addresses import Reach
from athlete.settings.language import say
from athlete_tools.browser import chromium, log, pool, proxy
from tests.conftest import gone, status_of
from tests.standins.model import KEY, call
from tests.standins.server import Server, until

pytestmark = pytest.mark.browser

needs_browser = pytest.mark.skipif(
    not any(shutil.which(name, path="/usr/local/bin:/usr/bin:/bin") for name in chromium.COMMANDS),
    reason="Chromium is not installed",
)

SHOP = """<title>Shop</title><form action=/found><input name=q aria-label=Query></form>
<select aria-label=Size onchange="out.textContent='size '+value"><option>S<option value=l>Large</select>
<button onclick="out.textContent=confirm('Sure?')?'removed':'kept'">Remove</button>
<a href=/prices.txt>Prices</a> <a href=/found target=_blank>More</a><p id=out></p><div style=height:3000px></div>
<script>onscroll=()=>out.textContent='scrolled'; nothing()</script>"""


class Site(Server):
    def __init__(self, **pages):
        super().__init__()
        self.pages, self.asked = pages, []

    async def handle(self, request):
        self.asked.append(request)
        if request.path == "/prices.txt":
            return web.Response(text="tea 3")
        if request.path == "/away":
            raise web.HTTPFound(request.query["to"])
        if request.path == "/slow":
            await asyncio.Event().wait()
        if request.path == "/socket":
            await (line := web.WebSocketResponse()).prepare(request)
            await line.send_str("pushed")
            return line
        text = self.pages.get(request.path[1:], f"<h1>Found {request.query.get('q')}</h1>")
        return web.Response(text=text, content_type="text/html")


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """No name leaves the machine. Returns those that were asked for."""
    asked, real = [], socket.getaddrinfo

    def resolve(host, *arguments, **options):
        if host == "127.0.0.1":
            return real(host, *arguments, **options)
        asked.append(host)
        raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    return asked


@pytest.fixture
async def site(home, monkeypatch):
    async with Site(shop=SHOP) as server:
        monkeypatch.setenv("ATHLETE_ALLOW_HOSTS", server.url.removeprefix("http://"))
        yield server


def on(label, tool, **arguments):
    """A call on the element that has this label in the latest snapshot."""
    return lambda asked: call(
        tool, ref=re.findall(rf'"{label}".*?\[ref=(\w+)', "".join(asked.results))[-1], **arguments
    )


def browsers():
    found = psutil.Process().children(recursive=True)
    return [each for each in found if not gone(each) and re.search("chrom|edge", status_of(each, "name") or "")]


@needs_browser
async def test_a_page_can_be_read_and_worked(use, site, project, names):
    _, console, chosen, kept, removed, _, again, _, scrolled, tab, stale, _, found = await use(
        call("browser_open", url=f"{site.url}/shop"),
        call("browser_console"),
        on("Size", "browser_select", value="Large"),
        on("Remove", "browser_click"),
        on("Remove", "browser_click", answer="yes"),
        on("Prices", "browser_download"),
        on("Prices", "browser_download"),
        call("browser_screenshot", path="shop.png"),
        call("browser_scroll"),
        on("More", "browser_click"),
        call("browser_click", ref="e999"),
        call("browser_open", url=f"{site.url}/shop"),
        on("Query", "browser_type", text="绿茶", submit=True),
    )
    assert "nothing is not defined" in console and "size l" in chosen
    assert "Sure?" in kept and ": kept" in kept and ": removed" in removed
    assert (project / "downloads/prices.txt").read_text() == "tea 3" and "prices (2).txt" in again
    assert (project / "shop.png").read_bytes().startswith(b"\x89PNG")
    assert "scrolled" in scrolled and "new tab" in tab and "Found None" in tab
    assert "no element 'e999'" in stale and "Found 绿茶" in found
    assert names == [] and browsers() == []


@needs_browser
async def test_no_request_reaches_a_private_address_and_no_page_reads_a_file(use, site, project, home):
    (home / "private.js").write_text("document.title = 'LEAK'")
    (project / "notes.txt").write_text("LEAK")
    (project / "a.html").write_text(
        """<h1>季度报告</h1><script src=../private.js></script><iframe hidden src=notes.txt></iframe>
        <a href=b.html>Next</a>
        <script>const show = text => document.body.append(text)
        fetch('notes.txt', {mode: 'no-cors'}).then(r => r.text()).then(show)
        onload = () => show(frames[0].document.body.textContent)</script>"""
    )
    (project / "b.html").write_bytes("<p>本季度的销售收入比去年同期增长了百分之十，主要来自新的客户。".encode("gbk"))
    async with Site() as private:
        site.pages["mixed"] = f"""<body><img src={private.url}/i><iframe src="/away?to={private.url}"></iframe>
            <iframe src="file://{project}/notes.txt"></iframe>
            <script>fetch('{private.url}/f'); new WebSocket('ws{private.url[4:]}/socket')
            new WebSocket('ws{site.url[4:]}/socket').onmessage = event => document.body.append(event.data)</script>"""
        redirected, mixed, outside, scheme, local, linked = await use(
            call("browser_open", url=f"{site.url}/away?to={private.url}"),
            call("browser_open", url=f"{site.url}/mixed"),
            call("browser_open", url=f"file://{home}/private.js"),
            call("browser_open", url="chrome://version"),
            call("browser_open", url="a.html"),
            on("Next", "browser_click"),
        )
    assert private.asked == []
    assert "private address" in redirected and "private address" in mixed and "pushed" in mixed
    assert "private.js" in outside and "neither a workspace file" in scheme
    assert "季度报告" in local and "LEAK" not in local + mixed + outside
    assert "销售收入" in linked and "Address: b.html" in linked


@needs_browser
async def test_the_users_proxy_resolves_a_name_that_does_not_resolve_here(use, site, monkeypatch):
    look_up = socket.getaddrinfo  # with AI_NUMERICHOST, it asks no name server
    monkeypatch.setattr(socket, "getaddrinfo", lambda *given: look_up(*given[:5], socket.AI_NUMERICHOST))
    monkeypatch.setenv("http_proxy", site.url.replace("//", "//me:pw@"))
    assert "Title: Shop" in await use(call("browser_open", url="http://shop.test/shop"))
    assert (site.asked[0].host, site.asked[0].headers["Proxy-Authorization"]) == ("shop.test", "Basic bWU6cHc=")


@needs_browser
async def test_the_browser_gets_no_key_comes_back_after_a_crash_and_leaves_when_idle(use, site, home, monkeypatch):
    real = chromium.find(SimpleNamespace(browser=""))
    (home / "browser").write_text(f'#!/bin/sh\nenv > ~/seen; echo $$ > ~/pid; exec {real} "$@"')
    (home / "browser").chmod(0o755)
    monkeypatch.setenv("ATHLETE_BROWSER", "~/browser")

    async def crash(_):
        psutil.Process(int((home / "pid").read_text())).kill()
        await until(lambda: not browsers())
        return call("browser_snapshot")

    def reopen(_):
        monkeypatch.setattr(pool, "IDLE_SECONDS", 0)
        return call("browser_open", url=f"{site.url}/shop")

    async def rest(_):
        await until(lambda: not browsers())
        return call("browser_snapshot")

    _, crashed, reopened, rested = await use(call("browser_open", url=site.url), crash, reopen, rest)
    assert KEY in os.environ.values() and KEY not in (home / "seen").read_text()
    assert "browser_open" in crashed and "Title: Shop" in reopened and "No page is open" in rested


@needs_browser
async def test_no_process_outlives_a_killed_athlete(start, model, site):
    model.script(call("browser_open", url=f"{site.url}/slow"))
    athlete = await start("run", "Look.")
    await until(lambda: site.asked)
    children = athlete.children()
    await athlete.end()
    await until(lambda: all(map(gone, children)))


@needs_browser
async def test_the_gate_opens_each_page_as_the_user_would(run, model, project):
    pages = {
        "good.html": "<script src=好.js></script><script type=module>好()</script><a href=good.html#top>b</a>",
        "chart.html": "<script src=https://cdn.test/chart.js></script><script>new Chart()</script>",
        "error.html": "<img src=https://cdn.test/a.png><script>nothing()</script>",
        "holes.htm": "<link rel=stylesheet href=a.css><img src=b.png><a href=c.docx>c</a>",
        "module.html": "<script type=module src=好.js></script>",
    }
    (project / "好.js").write_text("function 好() {}")

    def tidy(_):
        for name in list(pages)[2:]:
            (project / name).unlink()
        return "Done."

    session = await run([call("write_file", path=name, content=text) for name, text in pages.items()], "Done.", tidy)
    evidence = model.asked[2].last
    for fault in (
        "nothing is not defined",
        "a.css is missing",
        "b.png is missing",
        "c.docx is missing",
        "好.js is blocked",
    ):
        assert fault in evidence
    assert "Chart" not in evidence
    receipt = session.state.task.outcome.receipt
    assert "✓ good.html opens" in receipt and say("needs_network") in receipt


@needs_browser
async def test_a_page_that_was_checked_does_not_stay_open(run, site):
    async def mend(asked):
        await until(lambda: not pool._pool()._windows)
        site.pages["status"] = "Ready"
        return "Mended."

    session = await run("Done.", mend, checks=[Check(page=f"{site.url}/status", contains=("Ready",))])
    assert session.state.task.outcome.answer == "Mended."


async def test_without_a_browser_the_tool_says_how_to_get_one_and_the_receipt_says_so(run, model, monkeypatch, home):
    monkeypatch.setenv("ATHLETE_BROWSER", str(home / "none"))
    session = await run(call("write_file", path="a.html", content="<p>"), call("browser_open", url="a.html"), "Done.")
    assert "apt install chromium" in model.asked[-1].results[1]
    assert say("no_browser") in session.state.task.outcome.receipt


async def test_a_driver_that_cannot_start_is_no_browser_and_fails_no_task(run, model, monkeypatch):
    for name in ("ATHLETE_BROWSER", "PLAYWRIGHT_NODEJS_PATH"):
        monkeypatch.setenv(name, "/usr/bin/false")
    session = await run(call("write_file", path="a.html", content="<p>"), call("browser_open", url="a.html"), "Done.")
    assert "libatomic1" in model.asked[-1].results[1]
    assert say("no_browser") in session.state.task.outcome.receipt


async def test_a_browser_that_the_model_could_have_written_is_not_started(use, project, monkeypatch):
    (project / "chromium").touch(0o755)
    monkeypatch.setenv("PATH", f"{project}:{os.environ['PATH']}")
    assert "is not started" in await use(call("browser_open", url="chromium"))


def test_playwrights_own_download_is_found(home, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("PLAYWRIGHT_BROWSERS_PATH", str(home))
    monkeypatch.setattr(chromium, "APPLICATIONS", ())
    (path := home / "chromium-1200/chrome-linux64/chrome").parent.mkdir(parents=True)
    path.touch(0o755)
    assert chromium.find(SimpleNamespace(browser="")) == str(path)


@given(st.lists(st.text(), max_size=150))
def test_a_log_stays_small_and_each_entry_stays_one_line(texts):
    kept = log.Log()
    for text in texts:
        kept.add(text)
    assert len(kept.lines()) <= log.KEPT + 1 and not any("\n" in line for line in kept.lines())


async def test_a_servers_template_is_said_to_be_unchecked(run):
    template = call("write_file", path="page.html", content="""<script src="{{ url_for('app') }}"></script>""")
    outcome = (await run(template, "Done.")).state.task.outcome
    assert (outcome.status, "page.html exists; not checked" in outcome.receipt) == ("done", True)


async def test_a_download_replaces_no_file(use, project):
    (project / "mine.txt").write_text("mine")
    results = await use(*(call("browser_download", ref="e2", path=path) for path in ("mine.txt", "folder/")))
    assert all("exists already, or is a folder" in result for result in results)


async def test_chromiums_own_check_for_a_captive_portal_goes_nowhere(names):
    way_out = proxy.Proxy(Reach(), SimpleNamespace(owns=lambda target: False), pytest.fail)
    reader, writer = await asyncio.open_connection("127.0.0.1", (await way_out.start()).rpartition(":")[2])
    writer.write(f"GET http://{proxy.PORTAL_CHECK}/generate_204 HTTP/1.1\r\nAccept: */*\r\n\r\n".encode())
    assert (await reader.read(), names) == (b"", [])
    writer.close()
    await way_out.close()
