"""Checks that a URL answers as expected."""

import tempfile
from pathlib import Path

from athlete.errors import ToolError
from athlete.net.addresses import Reach
from athlete_tools import worker
from athlete_tools.web.fetch import fetch


async def probe(url: str, reach: Reach, expect_status: int | None = None, body_contains: str | None = None) -> str:
    """Fetch a URL and describe its answer, or raise ToolError if it is not as expected.

    Any 2xx passes unless a status is given.
    """
    with tempfile.TemporaryDirectory() as folder:
        fetched = await fetch(url, reach, Path(folder, "body"))
        evidence = f"{fetched.url} answered with HTTP {fetched.status} and {fetched.body.stat().st_size:,} bytes"
        if fetched.status not in ([expect_status] if expect_status else range(200, 300)):
            raise ToolError(f"{evidence}, but {expect_status or '2xx'} was expected. Check the URL and the server.")
        if not body_contains:
            return f"{evidence}."
        if not await worker.call("web.content:contains", fetched, body_contains):
            raise ToolError(f"{evidence}, which do not contain {body_contains!r}. See what it holds with read_url.")
    return f"{evidence}, which contain {body_contains!r}."
