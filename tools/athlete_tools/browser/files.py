"""Serves workspace files to the browser, under the rules of file://.

Real file:// addresses would reach the whole disk. Each document gets an origin of its own that nobody can guess, so no
page can read another.
"""

import mimetypes
import re
import secrets
from dataclasses import dataclass, field
from email.message import Message
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from athlete.errors import ToolError
from athlete.text import SAMPLE, encoding_of
from athlete.workspace.paths import Workspace
from athlete_tools.browser.log import Log

LARGEST = 100 << 20
DECLARED = re.compile(rb"<meta[^<>]+charset|@charset|<\?xml[^<>]+encoding", re.IGNORECASE)


@dataclass(frozen=True)
class Reply:
    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


class Files:
    """Gives workspace files http addresses, and answers the browser's requests for them."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.faults = Log()
        self._hosts: dict[str, str] = {}  # by path
        self._paths: dict[str, str] = {}  # by host

    def url(self, path: str) -> str:
        """Return the address at which the browser can open a file."""
        # Under .localhost a page is a secure context, as a file is, and its requests say what they are for.
        host = self._hosts.setdefault(path, f"{secrets.token_hex(12)}.localhost")
        self._paths[host] = path
        return f"http://{host}{quote(path)}"

    def owns(self, url: str) -> bool:
        """Tell whether an address is one of those that `url` gave out."""
        return url.startswith("http://") and urlsplit(url).hostname in self._paths

    def name(self, url: str) -> str:
        """Return an address as the model should see it: a workspace path for a local file."""
        return self._workspace.name(Path(_path(url))) if self.owns(url) else url

    def check(self, url: str) -> None:
        """Record a fault if the address names no readable file."""
        try:
            if not self._workspace.readable(_path(url)).exists():
                self._missing(url)
        except (ToolError, OSError) as error:
            self.faults.add(str(error))

    def answer(self, url: str, headers: Message) -> Reply:
        """Answer a request for a local file, refusing what a page opened from disk could not load."""
        path = _path(url)
        parts = urlsplit(url)
        site, mode, use = (headers.get(f"Sec-Fetch-{name}") for name in ("Site", "Mode", "Dest"))
        own = mode == "navigate" and self._paths[parts.netloc] == path
        if path == "/favicon.ico" or not (own or site in ("same-origin", "none")):
            return Reply(403)
        if mode == "navigate" and not own and use != "empty":
            return Reply(307, {"Location": self.url(path) + (f"?{parts.query}" if parts.query else "")})
        try:
            real = self._workspace.readable(path)
            real = self._workspace.readable(f"{real}/index.html") if real.is_dir() else real
            if not real.is_file():
                self._missing(url)
                return Reply(404, {"Content-Type": "text/plain"}, b"There is no such file.")
            if not (mode == "navigate" or use == "font" or (mode == "no-cors" and use != "empty")):
                raise ToolError(
                    f"{self.name(url)} is blocked: a page opened as a file cannot load a local module, worker or "
                    "fetch(). Put it inside the page, or load it with a plain <script src>."
                )
            if real.stat().st_size > LARGEST:
                raise ToolError(f"{self.name(url)} is over {LARGEST >> 20} MB, too large for the browser.")
            body = real.read_bytes()
        except (ToolError, OSError) as error:
            self.faults.add(str(error))
            return Reply(403)
        return Reply(200, {"Content-Type": _content_type(real, body), "Referrer-Policy": "no-referrer"}, body)

    def _missing(self, url: str) -> None:
        self.faults.add(f"The local file {self._workspace.name(Path(_path(url)))} is missing.")


def _path(url: str) -> str:
    return unquote(urlsplit(url).path)


def _content_type(real: Path, body: bytes) -> str:
    """Return a file's Content-Type. It names UTF-8, because over HTTP Chromium detects only the older encodings."""
    kind = mimetypes.guess_type(real)[0] or "application/octet-stream"
    if not kind.startswith("text/") or DECLARED.search(body[:4096]):
        return kind
    return f"{kind}; charset=utf-8" if encoding_of(body[:SAMPLE]) == "utf-8" else kind
