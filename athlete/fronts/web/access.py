"""Decides which requests the dashboard answers.

Commands in the sandbox can listen on loopback, and a browser sends a host's cookies to all of its ports. So the token
is no cookie: it arrives in a link's fragment, stays in the storage of this one origin, and travels in a header.
"""

import hmac
import secrets
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler

from athlete.errors import AthleteError
from athlete.settings.language import say
from athlete.settings.secrets import guard, redact

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; "
    "frame-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
FILE_POLICY = (
    "sandbox allow-scripts; default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; "
    "img-src data:; font-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
)
HEADERS = {
    "Content-Security-Policy": POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
TOKENLESS = ("shell", "static", "file")
"""The first two hold no data, and the link to a file is signed."""


class Access:
    """Holds one dashboard's token, and checks requests and links to files against it."""

    def __init__(self, port: int) -> None:
        self.token = secrets.token_urlsafe(32)
        self.hosts = f"127.0.0.1:{port}", f"localhost:{port}"
        self.link = f"http://{self.hosts[0]}/#token={self.token}"
        guard(self.token)

    def file_link(self, session: str, name: str) -> str:
        """Return a link that opens this one file and nothing else, since a previewed page can read its address."""
        return f"/file/{session}/{self._signature(session, name)}?name={quote(name, safe='')}"

    def signed(self, session: str, name: str, signature: str) -> bool:
        """Return whether a signature is that of the link to this file."""
        return _same(signature, self._signature(session, name))

    @web.middleware
    async def admit(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """Refuse a request from another origin or without the token, and turn Athlete's errors into 400s."""
        host = request.headers.get("Host")
        if host not in self.hosts or request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise web.HTTPForbidden(text=say("dashboard_locked"))
        known = _same(request.headers.get("Authorization", ""), f"Bearer {self.token}")
        if not known and request.match_info.route.name not in TOKENLESS:
            raise web.HTTPUnauthorized(text=say("dashboard_locked"))
        try:
            return await handler(request)
        except (AthleteError, OSError) as error:
            raise web.HTTPBadRequest(text=redact(str(error))) from None

    def _signature(self, session: str, name: str) -> str:
        return hmac.new(self.token.encode(), ascii((session, name)).encode(), "sha256").hexdigest()


async def protect(request: web.Request, response: web.StreamResponse) -> None:
    """Add the security headers to a response."""
    for name, value in HEADERS.items():
        response.headers.setdefault(name, value)


def _same(given: str, wanted: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, wanted)
