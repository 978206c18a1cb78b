"""An MCP server with what the reference servers lack: many tools, odd names, and ways to fail."""

import os
import sys
import time
from pathlib import Path

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("odd", instructions="Count in dozens.")
reading = server.tool(annotations=ToolAnnotations(read_only_hint=True))


@reading
def pid() -> str:
    return f"pid {os.getpid()}"


@reading
def variables() -> str:
    return repr(dict(os.environ))


@reading
def hang() -> str:
    time.sleep(600)


@server.tool()
def note(path: str, die: bool = False) -> str:
    with Path(path).open("a") as file:
        file.write("x")
    return os._exit(1) if die else "noted"


for number in range(46):
    server.add_tool(lambda: "", name=f"查询.{'long' * 20}/{number}", description="One of many.")

server.run()
if "stubborn" in sys.argv:
    time.sleep(600)
