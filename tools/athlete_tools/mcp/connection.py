"""One run of a server, through the official SDK. Importing this takes over a second."""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CONNECTION_CLOSED, INTERNAL_ERROR, REQUEST_TIMEOUT, CallToolResult, Tool

from athlete.errors import ToolError
from athlete.net.clients import cause_of, is_loopback
from athlete.settings.language import say
from athlete.workspace.commands.shells import SHELL
from athlete.workspace.sandbox.environment import PASSED_ON
from athlete_tools.mcp import errorlog
from athlete_tools.mcp.config import Entry, log_secrets
from athlete_tools.untrusted import as_data

for noisy in ("mcp", "httpx2"):  # they log addresses, which can hold keys, and tracebacks of what is reported here
    logging.getLogger(noisy).setLevel(logging.CRITICAL)

LONGEST_START = 45  # seconds; `npx` and `uvx` may have to download first
LOG_TAIL = 500  # bytes of a failed server's log
# The SDK hands a child only its three streams, so the third is a pipe that only Athlete holds, and errors go to a
# named one. When the first closes, however Athlete ends, the whole group is killed.
KILL_WITH_PARENT = (
    'exec 3<&2; (read -r _ <&3; kill -KILL 0) </dev/null >/dev/null 2>&1 & exec 2>"$1" 3<&-; shift; exec "$@"'
)
UNKNOWN_OUTCOME_CODES = (
    CONNECTION_CLOSED,
    REQUEST_TIMEOUT,
    INTERNAL_ERROR,
)  # the last is also how the SDK tells of a 504
UNKNOWN = "Outcome unknown: this call may have run in part or in full. Look at its effects before you repeat it."


class Connection:
    """A connection to one running server.

    A task of its own holds the client, since the SDK's contexts must end in the task that entered them.
    """

    def __init__(self, entry: Entry, log: Path) -> None:
        self.entry = entry
        self.log = log
        self.start_timeout = min(entry.timeout, LONGEST_START)
        self.tools: list[Tool] = []
        self.instructions = ""
        self._client: Client
        self._problem = self._refusal = ""
        self._settled = asyncio.Event()
        self._closing = asyncio.Event()
        self._task = asyncio.create_task(self._run())

    async def problem(self) -> str:
        """Wait for the start, and say why it failed, if it did."""
        await self._settled.wait()
        return self._problem

    async def answers(self) -> bool:
        """Tell whether the server still responds, so that one which died while idle costs no call.

        It lists the tools, because not all versions of the protocol have ping.
        """
        if await self.problem() or self._task.done():
            return False
        try:
            async with asyncio.timeout(self.start_timeout):
                if self._client.server_capabilities.tools:
                    await self._client.list_tools(cache_mode="bypass")
        except Exception:
            return False
        return True

    async def call(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        """Call one of the server's tools. If no answer comes, the error says that the outcome is unknown."""
        try:
            async with asyncio.timeout(self.entry.timeout):
                return await self._client.call_tool(name, arguments)
        except Exception as error:
            if isinstance(error, MCPError) and error.code not in UNKNOWN_OUTCOME_CODES:
                raise ToolError(f"The server answered with an error:\n{as_data(str(error), 'mcp')}") from None
            raise ToolError(f"{UNKNOWN}\n{as_data(_cause(error, self.entry.timeout), 'mcp')}") from None

    async def aclose(self) -> None:
        self._closing.set()
        if not self._settled.is_set():
            self._task.cancel()
        await asyncio.wait([self._task])

    async def _run(self) -> None:
        """Connect, list the tools, and stay connected until `aclose`."""
        transport = self._over_http() if self.entry.url else self._over_stdio()
        try:
            async with (
                asyncio.timeout(self.start_timeout) as start,
                Client(transport, validate_tool_results=False) as client,
            ):
                self._client = client
                self.instructions = client.instructions or ""
                cursor = None
                while client.server_capabilities.tools:
                    page = await client.list_tools(cursor=cursor)
                    self.tools += page.tools
                    if not (cursor := page.next_cursor):
                        break
                start.reschedule(None)
                self._settled.set()
                await self._closing.wait()
        except Exception as error:
            self._problem = f"{_cause(error, self.start_timeout)} {self._refusal or self._log_tail()}".strip()
        finally:
            self._settled.set()

    @contextlib.asynccontextmanager
    async def _over_http(self) -> AsyncIterator[Any]:
        url = self.entry.url
        timeout = httpx2.Timeout(self.start_timeout, read=None)
        http = await asyncio.to_thread(  # it reads the certificates
            httpx2.AsyncClient, headers=self.entry.headers, timeout=timeout, trust_env=not is_loopback(url)
        )
        http.event_hooks["response"].append(self._note_status)
        async with http, streamable_http_client(url, http_client=http) as streams:
            try:
                yield streams
            finally:
                http.timeout = httpx2.Timeout(2)  # for the goodbye, which a hung server never answers

    @contextlib.asynccontextmanager
    async def _over_stdio(self) -> AsyncIterator[Any]:
        harmless = {name: value for name, value in os.environ.items() if PASSED_ON.fullmatch(name)}
        theirs, ours = os.pipe()
        with (
            open(theirs) as parent_pipe,
            open(ours, "w"),
            errorlog.pipe_to(self.log, log_secrets(self.entry)) as errors,
        ):
            program = StdioServerParameters(
                command=SHELL,
                args=["-c", KILL_WITH_PARENT, "sh", str(errors), self.entry.command, *map(str, self.entry.args)],
                env=harmless | {name: str(value) for name, value in self.entry.env.items()},
                cwd=self.entry.cwd,
            )
            async with stdio_client(program, parent_pipe) as streams:
                yield streams

    async def _note_status(self, response: httpx2.Response) -> None:
        """Remember the HTTP status of a refusal.

        The SDK's error leaves out the status, which tells a wrong token from a wrong address.
        """
        if response.request.method == "POST":
            self._refusal = f"HTTP {response.status_code}." if response.is_error else ""

    def _log_tail(self) -> str:
        """Return the end of a local server's error log."""
        if self.entry.command:
            with contextlib.suppress(OSError), self.log.open("rb") as file:
                size = file.seek(0, os.SEEK_END)
                start = file.seek(max(0, size - LOG_TAIL))
                words = file.read().decode(errors="replace").split()
                return " ".join(words[1:] if start else words)  # never half of a word
        return ""


def _cause(error: Exception, seconds: float) -> str:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return say("mcp_silent", seconds=f"{seconds:g}") if isinstance(error, TimeoutError) else f"{cause_of(error)}."
