"""Calls to the iLink API and its CDN, with their headers and error codes."""

import base64
import contextlib
import json
import secrets
from collections.abc import AsyncIterator
from typing import Any

import aiohttp
import msgspec
from yarl import URL

from athlete import __version__
from athlete.host.channel import ChannelError, Held, Outage, SignedOut, Snag
from athlete.models.base import Json
from athlete.net.clients import cause_of, client_for, failures
from athlete.settings.language import say
from athlete_channels.weixin.settings import WeixinSettings

STALE, CLOSED = -14, -2


class Unreachable(Outage):
    """WeChat did not answer at all."""


class Silence(Unreachable):
    """No answer came in time, which for a long poll only means that nothing happened."""


def _read(body: bytes) -> Json:
    """Decode an answer, mending broken characters.

    Text can be cut inside a character. To refuse it would jam the poll, which brings the same batch again.
    """
    whole = json.dumps(json.loads(body.decode(errors="replace")), ensure_ascii=False).encode(errors="replace")
    return msgspec.json.decode(whole, type=dict)


class Api:
    """Calls one iLink server, and raises its failures as the host's errors."""

    def __init__(self, settings: WeixinSettings, url: str, token: str = "") -> None:
        self.url, self.token, self.version = url, token, settings.channel_version
        major, minor, patch = map(int, self.version.split("."))
        self._headers = {"iLink-App-Id": "bot", "iLink-App-ClientVersion": str(major << 16 | minor << 8 | patch)}
        if settings.route_tag:
            self._headers["SKRouteTag"] = settings.route_tag
        self._clients: dict[str | None, aiohttp.ClientSession] = {}

    async def aclose(self) -> None:
        for client in self._clients.values():
            await client.close()

    async def post(self, call: str, body: Json, seconds: float = 15, **query: str) -> Json:
        """Make a call with a JSON body, signed if there is a token, and return its answer."""
        uin = base64.b64encode(str(secrets.randbits(32)).encode()).decode()
        headers = self._headers | {"AuthorizationType": "ilink_bot_token", "X-WECHAT-UIN": uin}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
            body = body | {"base_info": {"channel_version": self.version, "bot_agent": f"Athlete/{__version__}"}}
        return await self._call("POST", call, seconds, headers=headers, json=body, params=query)

    async def get(self, call: str, seconds: float, **query: str) -> Json:
        """Make a call without the token, and return its answer."""
        return await self._call("GET", call, seconds, headers=self._headers, params=query)

    async def _call(self, method: str, call: str, seconds: float, **options: Any) -> Json:
        url, timeout = URL(f"{self.url.rstrip('/')}/ilink/bot/{call}"), aiohttp.ClientTimeout(total=seconds)
        async with self.request(method, url, timeout=timeout, **options) as response:
            body = await response.read()
        try:
            answer: Json = _read(body or b"{}")
        except ValueError:
            raise Outage(say("weixin_unreachable", url=self.url, cause="not JSON")) from None
        codes = {answer.get("ret") or 0, answer.get("errcode") or 0} - {0}
        if STALE in codes:
            raise SignedOut(say("weixin_stale"))
        if codes:
            cause = f"{min(codes)} {answer.get('errmsg') or ''}".strip()
            text = say("weixin_refused", call=call, cause=cause)
            if CLOSED in codes:
                raise Held(text)
            raise ChannelError(text) if -3 in codes else Snag(text)
        return answer

    @contextlib.asynccontextmanager
    async def request(self, method: str, url: URL, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        """Yield the response to any request, to the API or the CDN. Raises ChannelError unless its status is 200."""
        if url.host not in self._clients:
            self._clients[url.host] = client_for(str(url), patience=120)
        try:
            async with self._clients[url.host].request(method, url, **options) as response:
                if response.status != 200:
                    final = 400 <= response.status < 500 and response.status not in (408, 429)
                    cause = f"{response.status} {response.headers.get('x-error-message', '')}".strip()
                    raise (ChannelError if final else Outage)(say("weixin_refused", call=url.name, cause=cause))
                yield response
        except failures() as error:
            quiet = isinstance(error, TimeoutError) and not isinstance(error, aiohttp.ConnectionTimeoutError)
            text = say("weixin_unreachable", url=url.origin(), cause=cause_of(error))
            raise (Silence if quiet else Unreachable)(text) from None
