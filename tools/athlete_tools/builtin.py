"""All that this package gives the agent."""

from athlete_tools import documents, editing, flows, memory, planning, shell, team, worker
from athlete_tools.browser import pool
from athlete_tools.browser import tools as browser
from athlete_tools.files import tools as files
from athlete_tools.mineru import tools as mineru
from athlete_tools.web import tools as web

TOOLS = (
    *files.TOOLS,
    *shell.TOOLS,
    *planning.TOOLS,
    *memory.TOOLS,
    *team.TOOLS,
    *flows.TOOLS,
    *documents.TOOLS,
    *editing.TOOLS,
    *web.TOOLS,
    *browser.TOOLS,
    *mineru.TOOLS,
)


async def close() -> None:
    await worker.close()
    await pool.close()
