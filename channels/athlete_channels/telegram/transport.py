"""Carries the library's requests over Athlete's own HTTP client, which is lighter and knows the proxy rules."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import aiohttp
from telegram import error
from telegram.request import BaseRequest, RequestData

from athlete.net.clients import cause_of, client_for, failures

URL_ENCODED = "application/x-www-form-urlencoded"
SILENCE = 65  # seconds; longer than a poll
TOO_LARGE, TOO_MANY = 413, 429
# A self-hosted server answers only once it has passed the file on. To try again sooner would send the file twice.
UPLOAD = aiohttp.ClientTimeout(connect=30, sock_connect=15, sock_read=1800)


class Transport(BaseRequest):
    """Sends python-telegram-bot's requests with aiohttp."""

    def __init__(self, url: str, proxy: str) -> None:
        self._url, self._proxy = url, proxy
        self._client: aiohttp.ClientSession | None = None

    @property
    def read_timeout(self) -> float:
        return SILENCE

    async def initialize(self) -> None:
        """Do nothing. The first request opens the client, since a cluster's worker never signs in."""

    async def shutdown(self) -> None:
        if self._client:
            await self._client.close()

    async def do_request(
        self, url: str, method: str, request_data: RequestData | None = None, *_: Any, **timeouts: Any
    ) -> tuple[int, bytes]:
        patience = {"timeout": UPLOAD} if request_data and request_data.contains_files else {}
        async with self._request(method, url, data=request_data and _form(request_data), **patience) as response:
            if response.status == TOO_LARGE:  # the library would take it for a passing fault
                raise error.BadRequest("too large for the server")
            body = await response.read()
        # The library would take a proxy's 403 for a user who blocked the bot, and its 404 for a wrong token.
        if not body.lstrip().startswith(b"{"):
            raise error.NetworkError(f"status {response.status}, not from the Bot API")
        return response.status, body

    async def download(self, url: str, to: Path) -> None:
        """Stream a file to disk."""
        async with self._request("GET", url) as response:
            if response.status != 200:
                passing = response.status == TOO_MANY or response.status >= 500
                kind = error.NetworkError if passing else error.BadRequest
                raise kind(f"status {response.status}")
            with to.open("wb") as file:
                async for piece in response.content.iter_any():
                    file.write(piece)

    @contextlib.asynccontextmanager
    async def _request(self, method: str, url: str, **options: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        self._client = self._client or client_for(self._url, patience=SILENCE, proxy=self._proxy)
        try:
            async with self._client.request(method, url, **options) as response:
                yield response
        except failures() as failure:
            raise error.NetworkError(cause_of(failure)) from None


def _form(request: RequestData) -> aiohttp.FormData | aiohttp.Payload:
    if not request.contains_files:
        return aiohttp.BytesPayload(request.url_encoded_parameters().encode(), content_type=URL_ENCODED)
    form = aiohttp.FormData(request.json_parameters, quote_fields=False)  # or a Chinese file name is percent-encoded
    for field, (name, content, kind) in request.multipart_data.items():
        form.add_field(field, content, filename=name, content_type=kind)
    return form
