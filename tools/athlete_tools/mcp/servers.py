"""Each configured server as a skill, and as the source of that skill's tools. Nothing starts before its first use."""

import asyncio
import contextlib
import importlib
import logging
from collections.abc import AsyncIterator, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Any

from athlete.agent.registry import Context, Effect, Tool
from athlete.agent.skills import Skill
from athlete.errors import ToolError
from athlete.settings.language import say
from athlete.settings.schema import Settings
from athlete.settings.sources import state_folder
from athlete_tools.mcp.config import Entry, entries
from athlete_tools.mcp.tools import LONGEST_NAME, ServerTool, safe_name
from athlete_tools.untrusted import as_data

if TYPE_CHECKING:
    from mcp import types

    from athlete_tools.mcp.connection import Connection

log = logging.getLogger(__name__)

SHORT_NAME = 20  # characters of a server's name in those of its skill and tools


def prefix_of(server: str) -> str:
    """Return what the names of a server's tools start with."""
    return f"mcp__{safe_name(server, SHORT_NAME)}__"


class Server:
    """One configured server, with its skill and its tools. It connects on first use, and again if it has died."""

    def __init__(self, name: str, entry: Entry, state: Path, taken: Collection[str]) -> None:
        self.name = name
        self.entry = entry
        short = safe_name(name, SHORT_NAME)
        description = " ".join(entry.description.split()) or f"Tools of the MCP server {name!r}."
        skill = f"mcp-{short}"
        while skill in taken:
            skill += "_"  # in which no other server's name ends
        self.skill = Skill(skill, description)
        self.prefix = prefix_of(name)
        self.log = state / "mcp" / f"{short}.log"
        self.tools: dict[str, Tool] = {}
        self.problem = ""
        self._connection: Connection | None = None
        self._lock = asyncio.Lock()

    async def open(self) -> str:
        """Start the server, and return the text that loading its skill gives the model."""
        connection = await self._connected()
        listed = f"Its tools: {', '.join(self.tools) or 'none'}."
        return f"{listed}\n{as_data(connection.instructions, 'mcp')}" if connection.instructions else listed

    async def aclose(self) -> None:
        if self._connection:
            await self._connection.aclose()

    async def _connected(self) -> "Connection":
        async with self._lock:
            if not (self._connection and await self._connection.answers()):
                await self.aclose()
                for module in ("connection", "results"):
                    await asyncio.to_thread(importlib.import_module, f"{__package__}.{module}")
                from athlete_tools.mcp.connection import Connection

                self._connection = Connection(self.entry, self.log)
            if cause := await self._connection.problem():
                self.problem = say("mcp_failed", name=self.name, cause=cause)
                raise ToolError(self.problem)
            self.problem = ""
            self.tools = {tool.name: tool for tool in map(self._as_tool, self._connection.tools)}
            return self._connection

    def _as_tool(self, listed: "types.Tool") -> Tool:
        name = self.prefix + safe_name(listed.name, LONGEST_NAME - len(self.prefix))
        reads = bool(listed.annotations and listed.annotations.read_only_hint)

        async def call(ctx: Context, /, **arguments: Any) -> str:
            connection = await self._connected()
            if name not in self.tools or (reads and self.tools[name].risky):
                raise ToolError(f"Not run: the server was restarted, and {name} has changed. Load its skill again.")
            from athlete_tools.mcp.results import result_text

            return await result_text(ctx, await connection.call(listed.name, arguments))

        effect = Effect.READ if reads else Effect.OUTSIDE
        about = listed.description or listed.name
        return ServerTool(name, about, call, effect, self.skill.name, risky=not reads, schema=listed.input_schema)


@contextlib.asynccontextmanager
async def configured(
    settings: Settings, project: Path, problems: list[str] | None = None, *, taken: Collection[str] = ()
) -> AsyncIterator[list[Server]]:
    """Yield the configured servers, and stop them afterwards.

    What had to be skipped is added to `problems`, or else logged. `taken` names the skills that exist already.
    """
    found, skipped = entries(project, settings.secrets)
    if problems is None:
        for line in skipped:
            log.warning(line)
    else:
        problems.extend(skipped)
    servers = [Server(name, entry, state_folder(settings), taken) for name, entry in found.items()]
    try:
        yield servers
    finally:
        await asyncio.gather(*(server.aclose() for server in servers))
