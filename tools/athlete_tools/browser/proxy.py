"""A loopback proxy that applies the address rules to every connection that a browser window makes."""

import asyncio
import base64
import contextlib
import email
import re
from collections.abc import Callable
from urllib.parse import SplitResult, unquote, urlsplit

from python_socks import ProxyError
from python_socks.async_.asyncio import Proxy as Socks

from athlete.errors import ToolError
from athlete.net.addresses import Reach
from athlete.net.clients import cause_of, proxy_for
from athlete_tools.browser.chromium import NOWHERE
from athlete_tools.browser.files import Files

CONNECT_SECONDS = 15
PORTAL_CHECK = "connectivitycheck.gstatic.com"  # Chromium asks it, unbidden, after a certificate error
END = b"\r\n\r\n"
INTERIM = re.compile(rb"HTTP/\S+ +1\d\d")
HOP_HEADERS = (b"connection:", b"proxy-connection:")

Streams = tuple[asyncio.StreamReader, asyncio.StreamWriter]


class Proxy:
    """Serves one window's local files, and relays its other requests to the addresses that `reach` allows."""

    def __init__(self, reach: Reach | None, files: Files, note: Callable[[str], None]) -> None:
        """Without a `reach` there is no network. `note` is told why a connection failed."""
        self.reach = reach
        self._files = files
        self._note = note
        self._relays: set[asyncio.Task[None]] = set()

    async def start(self) -> str:
        """Start listening, and return the proxy's address."""
        self._server = await asyncio.start_server(self._accept, "127.0.0.1", 0, limit=1 << 18)
        return f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def close(self) -> None:
        self._server.close()
        for relay in self._relays:
            relay.cancel()
        await asyncio.gather(*self._relays, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        relay = asyncio.create_task(self._serve(reader, writer))
        self._relays.add(relay)
        relay.add_done_callback(self._relays.discard)
        relay.add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # Hanging up is how the browser learns of a failure.
        with contextlib.suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
            line, _, fields = (await reader.readuntil(END)).partition(b"\r\n")
            method, target, _ = line.decode().split(" ")
            if self._files.owns(target):
                reply = await asyncio.to_thread(self._files.answer, target, email.message_from_bytes(fields))
                headers = reply.headers | {"Content-Length": len(reply.body), "Connection": "close"}
                head = "".join(f"\r\n{name}: {value}" for name, value in headers.items())
                writer.write(f"HTTP/1.1 {reply.status} -{head}".encode() + END + reply.body)
                await writer.drain()
            else:
                url = urlsplit(f"https://{target}" if method == "CONNECT" else target)
                await self._relay(method, url, fields, (reader, writer))

    async def _relay(self, method: str, url: SplitResult, fields: bytes, browser: Streams) -> None:
        if not self.reach or url.hostname in (NOWHERE, PORTAL_CHECK):
            return
        via = proxy_for(url.geturl())
        try:
            async with asyncio.timeout(CONNECT_SECONDS):
                server = await _connect(self.reach, url, via)
        except ToolError as error:
            self._note(str(error))
            return
        except (OSError, ValueError, ProxyError) as error:
            self._note(f"Could not connect to {url.netloc}: {cause_of(error)}.")
            return
        browser_reader, browser_writer = browser
        server_reader, server_writer = server
        with contextlib.closing(server_writer):
            chained = urlsplit(via) if via and not via.startswith("socks") else None
            if method == "CONNECT" and not chained:
                browser_writer.write(b"HTTP/1.1 200 OK" + END)
            else:
                server_writer.write(_request(method, url, fields, chained))
            answer = _copy if method == "CONNECT" else _copy_response
            copies = [
                asyncio.create_task(_copy(browser_reader, server_writer)),
                asyncio.create_task(answer(server_reader, browser_writer)),
            ]
            try:
                await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for copy in copies:
                    copy.cancel()
                await asyncio.gather(*copies, return_exceptions=True)


async def _connect(reach: Reach, url: SplitResult, via: str | None) -> Streams:
    """Check the host against the address rules and connect to it, through the user's proxy `via` if any."""
    host = url.hostname or ""
    port = url.port or 80
    addresses = await reach.resolve(host, port, proxied=bool(via))
    if via and via.startswith("socks"):
        socks = Socks.from_url(via.replace("socks5h:", "socks5:"), rdns=True)
        return await asyncio.open_connection(sock=await socks.connect(host, port))
    if via:
        proxy = urlsplit(via)
        secure = proxy.scheme == "https"
        return await asyncio.open_connection(proxy.hostname, proxy.port or (443 if secure else 80), ssl=secure)
    for address in addresses[:-1]:
        with contextlib.suppress(OSError):
            return await asyncio.wait_for(asyncio.open_connection(address, port), CONNECT_SECONDS / 5)
    return await asyncio.open_connection(addresses[-1], port)


def _request(method: str, url: SplitResult, fields: bytes, chained: SplitResult | None) -> bytes:
    """Build the head of a request, as the server or the user's own proxy expects it."""
    lines = [line for line in fields.split(b"\r\n") if line and not line.lower().startswith(HOP_HEADERS)]
    if method == "CONNECT":
        target = url.netloc
    else:
        target = url.geturl() if chained else url.geturl().removeprefix(f"http://{url.netloc}")
        lines.append(b"Connection: close")
    if chained and chained.username:
        login = unquote(f"{chained.username}:{chained.password or ''}")
        lines.append(b"Proxy-Authorization: Basic " + base64.b64encode(login.encode()))
    return b"\r\n".join([f"{method} {target} HTTP/1.1".encode(), *lines]) + END


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    while data := await source.read(1 << 16):
        sink.write(data)
        await sink.drain()


async def _copy_response(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
    """Copy an HTTP response, adding `Connection: close`.

    Otherwise the browser would send its next request down the same connection, whichever server it is for.
    """
    while INTERIM.match(status := await source.readline()):
        while (await source.readline()).strip():
            pass
    if status.startswith(b"HTTP/"):
        sink.write(status + b"Connection: close\r\n")
        await _copy(source, sink)
