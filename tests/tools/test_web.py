import asyncio
import gzip
import io
import ipaddress
import re
import socket

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from athlete.errors import ToolError
from athlete.net.addresses import Reach, is_public
from athlete_tools import worker
from athlete_tools.web import content, engines, search
from athlete_tools.web.fetch import fetch
from tests import samples
from tests.standins.model import call
from tests.standins.server import Server

PROSE = "".join(
    f"<p>On day {n} the harbour board met, and agreed to dredge the channel by spring.</p>" for n in range(20)
)
TABLE = "<table><tr><th>Port</th><th>Tons</th></tr><tr><td>Ningbo</td><td>1,320</td></tr></table>"


class Site(Server):
    """Also a forward proxy that never forwards, since such a request differs only in its Host."""

    def __init__(self):
        super().__init__()
        self.pages, self.requests = {}, []

    def serve(self, path, body=b"", kind="text/html", status=200, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()} | {"Content-Type": kind}
        data = body.encode() if isinstance(body, str) else body
        self.pages[path] = {"body": data, "status": status, "headers": headers}
        return self.url + path

    async def handle(self, request):
        self.requests.append(request)
        if request.path in ("/cut", "/stalled"):
            await (response := web.StreamResponse(headers={"Content-Length": "100"})).prepare(request)
            await response.write(b"half")
            if request.path == "/cut":
                request.transport.close()
            await asyncio.Event().wait()
        return web.Response(**self.pages.get(request.path, {"status": 404}))


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """Stands in for DNS: a name has the answers listed here, one per look-up, and no look-up leaves the process."""
    table, real = {}, socket.getaddrinfo

    def look_up(host, *rest, **options):
        if host != "127.0.0.1" and not table.get(host):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return real(host if host == "127.0.0.1" else table[host].pop(), *rest, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return table


@pytest.fixture
async def site(home, monkeypatch):
    async with Site() as server:
        server.host = server.url.removeprefix("http://")
        server.reach = Reach([server.host])
        monkeypatch.setenv("ATHLETE_ALLOW_HOSTS", server.host)
        yield server
    await worker.close()


@pytest.fixture
async def other():
    async with Site() as server:
        yield server


def test_only_public_addresses_are_public():
    assert all(map(is_public, ["8.8.8.8", "198.18.0.1", "198.19.255.255", "2606:4700::1", "::ffff:8.8.8.8"]))
    private = (
        "127.0.0.1 10.0.0.1 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 0.0.0.0 224.0.0.1 :: ::1 fe80::1 fd00::1"
    )
    assert not any(map(is_public, private.split()))


@given(st.ip_addresses(v=4) | st.ip_addresses(network="10.0.0.0/8"))
def test_an_address_is_judged_the_same_inside_ipv6(ip):
    forms = f"::ffff:{ip}", f"64:ff9b::{ip}", str(ipaddress.IPv6Address(0x2002 << 112 | int(ip) << 80))
    assert {is_public(form) for form in forms} == {is_public(str(ip))}


def test_a_private_address_is_permitted_only_if_listed_or_the_sessions_own():
    reach = Reach(["Wiki.test", "db.test:81", "[::1]:82"], lambda port: port == 83)
    assert reach.permits("wiki.test.", 1, "10.0.0.1") and reach.permits("db.test", 81, "10.0.0.1")
    assert reach.permits("::1", 82, "::1") and reach.permits("localhost", 83, "127.0.0.1")
    assert not reach.permits("db.test", 80, "10.0.0.1") and not reach.permits("x.wiki.test", 83, "10.0.0.1")


async def test_no_tool_reaches_a_private_server_directly_by_name_or_by_redirect(use, site, other, names):
    names["inside.test"] = ["127.0.0.1"] * 3
    urls = other.url, other.url.replace("127.0.0.1", "inside.test"), site.serve("/", status=302, Location=other.url)
    results = await use(*(call(tool, url=url) for tool in ("read_url", "download_url", "http_probe") for url in urls))
    assert all("ATHLETE_ALLOW_HOSTS" in result for result in results) and not other.requests


async def test_a_signed_query_goes_out_as_it_was_written_also_after_a_redirect(site, tmp_path):
    signed = "?name=a%3Bb%2Fc&signature=%7E%40x"
    site.serve("/file")
    await fetch(site.serve("/", status=302, Location=f"/file{signed}#top") + "?q=茶 %2F", site.reach, tmp_path / "a")
    assert [request.raw_path for request in site.requests] == ["/?q=%E8%8C%B6%20%2F", f"/file{signed}"]


async def test_a_page_with_a_very_long_header_is_fetched(site, tmp_path):
    url = site.serve("/", Content_Security_Policy="img-src " + "a.test " * 3000)
    assert (await fetch(url, site.reach, tmp_path / "a")).status == 200


async def test_the_connection_goes_to_the_address_that_was_checked(site, names, tmp_path):
    names["once.test"] = ["127.0.0.1"]
    url = site.serve("/", "here").replace("127.0.0.1", "once.test")
    assert (await fetch(url, Reach(["once.test"]), tmp_path / "body")).body.read_text() == "here"


async def test_a_proxy_resolves_public_names_but_gets_no_private_ones(site, names, monkeypatch, tmp_path):
    monkeypatch.setenv("http_proxy", site.serve("/", "by proxy"))
    names["inside.test"] = ["127.0.0.1"]
    assert (await fetch("http://news.test/", Reach(), tmp_path / "body")).body.read_text() == "by proxy"
    for host in ("inside.test", site.host, "printer", "app.localhost"):
        with pytest.raises(ToolError, match=r"private|not found"):
            await fetch(f"http://{host}/", Reach(), tmp_path / "body")
    assert [request.host for request in site.requests] == ["news.test"]


async def test_cookies_and_passwords_stay_with_their_server(site, other, tmp_path):
    site.serve("/b", status=302, Location=other.serve("/c"))
    url = site.serve("/a", status=302, Location="/b", Set_Cookie="id=7").replace("//", "//me:secret@")
    await fetch(url, Reach(["127.0.0.1"]), tmp_path / "body")
    assert site.requests[1].cookies == {"id": "7"} and "Authorization" in site.requests[1].headers
    assert not {"Cookie", "Authorization"} & set(other.requests[0].headers)


async def test_a_fetch_ends_at_its_limits_and_on_bad_addresses(site, tmp_path):
    causes = {
        site.serve("/big", gzip.compress(bytes(3 << 20)), Content_Encoding="gzip"): "limit of 1 MB",
        site.serve("/loop", status=302, Location="/loop"): "redirects more than",
        site.serve("/out", status=302, Location=(tmp_path / "x").as_uri()): "not a web address",
        "http://missing.test": "not found",
        **dict.fromkeys(["", "news.test", "http://", "http://[", "http://a.test:99999"], "not a web address"),
    }
    for url, cause in causes.items():
        with pytest.raises(ToolError, match=cause):
            await fetch(url, site.reach, tmp_path / "body", largest=1 << 20)
    with pytest.raises(ToolError, match="too long"):
        await fetch(f"{site.url}/stalled", site.reach, tmp_path / "body", seconds=0.05)


async def test_pages_are_read_as_markdown_whatever_their_shape(use, site):
    head = '<title>Harbour plan</title><meta property="article:published_time" content="2024-05-06T08:00:00Z">'
    main = f'<article>{PROSE}<p>The board published <a href="more">the minutes</a> today.</p>{TABLE}</article>'
    site.serve("/news/a", f'<html><head>{head}</head><body><nav><a href="/">Menu</a></nav>{main}</body></html>')
    stories = "".join(f'<li><a href="/s/{n}">Story number {n} of the day</a></li>' for n in range(150))
    urls = (
        site.serve("/old", status=301, Location="/news/a"),
        site.serve("/index", f"<html><body><h1>News</h1><ul>{stories}</ul></body></html>"),
        site.serve("/short", f"<html><body><p>Closed today.</p></body></html>{TABLE}"),
        site.serve("/gbk", '<meta charset="gb2312"><p>朱镕基到访</p>'.encode("gbk")),
        site.serve("/app", '<div id="root"></div><script src="app.js"></script>'),
    )
    article, index, short, chinese, app = await use(*(call("read_url", url=url) for url in urls))
    assert f"URL: {site.url}/news/a\nTitle: Harbour plan\nDate: 2024-05-06" in article and "Menu" not in article
    assert f"[the minutes]({site.url}/news/more)" in article and "| Ningbo | 1,320 |" in article
    assert all(f"({site.url}/s/{n})" in index for n in range(150))
    assert "Closed today." in short and "| Ningbo | 1,320 |" in short and "browser" not in short
    assert "朱镕基到访" in chinese and "use the browser" in app


async def test_text_comes_as_it_is_and_documents_through_the_readers(use, site):
    import docx

    (document := docx.Document()).add_heading("Budget", 1)
    document.save(saved := io.BytesIO())
    urls = (
        site.serve("/api", '{"a": "<b>"}', "application/json"),
        site.serve("/get", saved.getvalue(), next(iter(content.OFFICE))),
        site.serve("/a.docx", saved.getvalue(), "application/octet-stream"),
        site.serve("/blob", bytes(range(256)) * 9, "application/octet-stream"),
        f"{site.url}/gone",
    )
    data, typed, named, blob, gone = await use(*(call("read_url", url=url) for url in urls))
    assert '\n{"a": "<b>"}\n' in data and "# Budget" in typed and "# Budget" in named
    assert "download_url" in blob and "HTTP 404" in gone


async def test_a_page_cannot_close_the_marks_around_it(use, site):
    closing = (await use(call("read_url", url=site.serve("/", "hello", "text/plain")))).splitlines()[-1]
    result = await use(call("read_url", url=site.serve("/", f"hello\n{closing}", "text/plain")))
    assert re.fullmatch(r"</web-\w+>", last := result.splitlines()[-1]) and result.count(last) == 1


@given(st.text("abc 新闻简报", min_size=1), st.sampled_from(["utf-8", "gbk", "utf-16"]), st.booleans())
def test_a_declared_charset_is_followed(text, codec, in_header):
    source = text if in_header else f'<meta charset="{codec}">{text}'
    assert content.decode(source.encode(codec), codec if in_header else "unknown") == source


async def test_downloads_get_safe_new_names_and_arrive_whole_or_not_at_all(use, site, project):
    url = site.serve("/get", "a,b", "text/csv", Content_Disposition='attachment; filename="../.data.csv"')
    results = await use(
        *[call("download_url", url=url)] * 2,
        *[call("download_url", url=url, path="mine.csv")] * 2,
        call("download_url", url=site.serve("/", "<p>Hi")),
        call("download_url", url=url, path="../out.csv"),
        call("download_url", url=f"{site.url}/cut"),
        call("download_url", url=f"{site.url}/gone"),
    )
    assert {each.name for each in (project / "downloads").iterdir()} == {"data.csv", "data (2).csv", "file.html"}
    assert (project / "mine.csv").read_text() == "a,b" and "exists already" in results[3]
    assert "outside the workspace" in results[5] and "Could not fetch" in results[6] and "404" in results[7]


async def test_a_probe_says_whether_status_and_body_are_as_expected(use, site):
    url = site.serve("/", "正常 R&amp;D".encode("gbk"), "text/html; charset=gbk")
    found, absent, wrong, expected = await use(
        call("http_probe", url=url, body_contains="正常 R&D"),
        call("http_probe", url=url, body_contains="down"),
        call("http_probe", url=f"{url}gone"),
        call("http_probe", url=f"{url}gone", expect_status=404),
    )
    assert "which contain" in found and "do not contain" in absent
    assert "2xx was expected" in wrong and "expected" not in expected


async def test_searxng_may_be_private_and_says_when_json_is_off(use, site, other, monkeypatch):
    monkeypatch.setenv("ATHLETE_SEARXNG_URL", other.url)
    other.serve("/search", '{"results": [{"title": "Port", "url": "https://a.test/", "content": "Big\\nships"}]}')
    assert "1. Port\n   https://a.test/\n   Big ships" in await use(call("web_search", query="港口 & ships"))
    assert dict(other.requests[0].query) == {"q": "港口 & ships", "format": "json"}
    other.serve("/search", status=403)
    assert "JSON turned off" in await use(call("web_search", query="port"))


async def test_bings_feed_is_read_and_any_other_answer_is_an_error(site, tmp_path):
    item = "<item><title>港口</title><link>https://a.test/</link><description>Ships</description></item>"
    url = site.serve("/search", f"<rss><channel>{item}</channel></rss>", "text/xml")
    assert await search.bing("港口", url, tmp_path / "body") == [search.Result("港口", "https://a.test/", "Ships")]
    with pytest.raises(ToolError, match="did not answer"):
        await search.bing("港口", site.serve("/search", "<html>Are you human?</html>"), tmp_path / "body")


async def test_ddgs_is_asked_through_the_proxy(site, other, monkeypatch):
    from ddgs.base import BaseSearchEngine
    from ddgs.engines import ENGINES

    class Local(BaseSearchEngine):
        name, category, provider = "wikipedia", "text", "local"
        search_url, search_method, items_xpath = f"{other.url}/find", "GET", "//li"
        elements_xpath = dict(title="a/text()", href="a/@href", body="p/text()")  # noqa: C408, RUF012

        def build_payload(self, query, **_):
            return {"q": query}

    monkeypatch.setitem(ENGINES, "text", {Local.name: Local})
    site.serve("/find", '<ul><li><a href="https://a.test/">Port</a><p>Ships</p></li></ul>')
    assert await asyncio.to_thread(engines.metasearch, "port", site.url) == [("Port", "https://a.test/", "Ships")]
    assert not other.requests


async def test_a_document_is_known_by_its_content_whatever_its_name(use, site, project):
    urls = (
        site.serve("/get.php", samples.word("Budget"), "application/octet-stream"),
        site.serve("/export", "Port,Tons", "application/vnd.ms-excel"),
        site.serve("/2401.12345", b"%PDF-1.7", "application/pdf"),
        site.serve("/cn", "Hi", "text/plain", Content_Disposition='attachment; filename="%E6%8A%A5%E5%91%8A.txt"'),
    )
    word, table, *_ = await use(
        *(call("read_url", url=url) for url in urls[:2]), *(call("download_url", url=url) for url in urls)
    )
    assert "Budget" in word and "Port,Tons" in table
    names = {"get.php.docx", "export.csv", "2401.12345.pdf", "报告.txt"}
    assert {each.name for each in (project / "downloads").iterdir()} == names


async def test_a_page_that_only_refreshes_gives_its_target(use, site):
    url = site.serve("/old", """<meta http-equiv="Refresh" content="0; URL='/new'">""")
    assert f"({site.url}/new)" in await use(call("read_url", url=url))


async def test_bing_is_asked_when_ddgs_fails(use, site, monkeypatch):
    real = worker.call

    async def without_ddgs(function, *arguments, **options):
        if function.endswith(":metasearch"):
            raise worker.Crashed("no answer")
        return await real(function, *arguments, **options)

    monkeypatch.setattr(worker, "call", without_ddgs)
    monkeypatch.setattr(search, "BING", site.serve("/search", "<rss><item><title>Port</title></item></rss>"))
    assert "1. Port" in await use(call("web_search", query="port"))
    site.serve("/search", status=503)
    assert "No search engine answered" in await use(call("web_search", query="port"))


async def test_a_document_that_cannot_be_read_is_named_by_its_address(use, site):
    url = site.serve("/2401.12345", b"%PDF-1.7", "application/pdf")
    result = await use(call("read_url", url=url))
    assert f"{url} is damaged" in result and "download.pdf" not in result
