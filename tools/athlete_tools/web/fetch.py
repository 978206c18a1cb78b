"""The one GET that the web tools share, with its limits and the address rules on every hop."""

import asyncio
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlsplit

from athlete.errors import ToolError
from athlete.net.addresses import Reach
from athlete.net.clients import cause_of, client_for, failures, proxy_for

if TYPE_CHECKING:
    import aiohttp
    from yarl import URL

LARGEST = 50 << 20
SECONDS = 60
MOST_REDIRECTS = 10
REDIRECTS = (301, 302, 303, 307, 308)
HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Athlete)"}
LONGEST_HEADER = 1 << 18  # as in Chromium; many a Content-Security-Policy is over aiohttp's 8 kB
AS_WRITTEN = "!$%&'()*+,/:;=?@[]"


@dataclass(frozen=True)
class Fetched:
    """An HTTP response whose body has been saved to a file."""

    url: str
    """Where the redirects ended, without a user name or password."""
    status: int
    media_type: str
    charset: str | None
    name: str
    """As the server gave it, and so not safe to use as a path."""
    body: Path

    def require_success(self) -> None:
        if not 200 <= self.status < 300:
            advice = "Try the browser, or another source" if self.status in (401, 403, 429, 503) else "Check the URL"
            raise ToolError(f"{self.url} answered with HTTP {self.status}. {advice}.")


async def fetch(url: str, reach: Reach, to: Path, *, largest: int = LARGEST, seconds: float = SECONDS) -> Fetched:
    """GET a URL, following redirects, and save the body in the file `to`. Any status is returned."""
    target = parse(url)
    failed: tuple[type[Exception], ...] = (*failures(), ValueError)  # also for a name that IDNA cannot encode
    cookies: dict[URL, dict[str, str]] = {}
    try:
        async with asyncio.timeout(seconds):
            for _ in range(MOST_REDIRECTS + 1):
                jar = cookies.setdefault(target.origin(), {})
                headers = dict(HEADERS)
                if jar:
                    headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in jar.items())
                async with (
                    await _client(target, reach, seconds) as client,
                    client.get(
                        target, headers=headers, allow_redirects=False, max_field_size=LONGEST_HEADER
                    ) as response,
                ):
                    if response.status not in REDIRECTS or "Location" not in response.headers:
                        return await _receive(response, to, largest)
                    jar |= {name: cookie.coded_value for name, cookie in response.cookies.items()}
                    target = parse(response.headers["Location"], target)
    except TimeoutError:
        raise ToolError(f"{target.host} took too long (the limit is {seconds} s). Try another source.") from None
    except failed as error:
        cause = " ".join(cause_of(error).split())[:200]
        raise ToolError(f"Could not fetch from {target.host}: {cause}. Check the URL, or try another source.") from None
    raise ToolError(f"{target.host} redirects more than {MOST_REDIRECTS} times. Try the browser.")


def parse(url: str, base: "URL | None" = None) -> "URL":
    """Parse an http(s) address, relative to `base` if given. Raises ToolError for anything else."""
    from yarl import URL

    try:
        parsed = base.join(URL(url)) if base else URL(url.strip())
        if parsed.scheme in ("http", "https") and parsed.host and parsed.port:
            # yarl would respell the query, and a signature may cover its spelling.
            query = quote(urlsplit(url.strip()).query, AS_WRITTEN, errors="surrogateescape")
            return URL(f"{parsed.with_query(None).with_fragment(None)}?{query}", encoded=True) if query else parsed
    except ValueError:
        pass
    raise ToolError(f"{url[:200]!r} is not a web address. Give a full one that starts with http:// or https://.")


async def _client(url: "URL", reach: Reach, seconds: float) -> "aiohttp.ClientSession":
    """Check the host against the address rules, and return a client for one request to it."""
    import aiohttp

    from athlete_tools.web.resolver import PinnedResolver

    assert url.raw_host and url.port
    proxy = proxy_for(str(url.origin()))
    addresses = await reach.resolve(url.raw_host, url.port, proxied=bool(proxy))
    if proxy:
        return client_for(str(url), patience=seconds, proxy=proxy)
    connector = aiohttp.TCPConnector(resolver=PinnedResolver(addresses))
    return aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout(sock_connect=15))


async def _receive(response: "aiohttp.ClientResponse", to: Path, largest: int) -> Fetched:
    size = 0
    with to.open("wb") as file:
        async for chunk in response.content.iter_chunked(1 << 20):
            size += len(chunk)
            if max(size, response.content_length or 0) > largest:
                raise ToolError(
                    f"{response.url.host} sent more than the limit of {largest >> 20} MB. Try a smaller file."
                )
            await asyncio.to_thread(file.write, chunk)
    name = (response.content_disposition and response.content_disposition.filename) or response.url.name
    url = str(response.url.with_user(None))
    return Fetched(url, response.status, response.content_type, response.charset, name, to)
