"""All that this package gives the agent."""

from athlete_tools import documents, planning, shell, worker
from athlete_tools.files import tools as files

TOOLS = (*files.TOOLS, *shell.TOOLS, *planning.TOOLS, *documents.TOOLS)
OPENERS = documents.OPENERS


async def close() -> None:
    await worker.close()
