"""Lists the built-in tools, and stops the processes that they start."""

from athlete_tools import worker
from athlete_tools.browser import pool
from athlete_tools.browser import tools as browser
from athlete_tools.documents import tools as documents
from athlete_tools.files import tools as files
from athlete_tools.memory import tools as memory
from athlete_tools.mineru import tools as mineru
from athlete_tools.planning import tools as planning
from athlete_tools.shell import tools as shell
from athlete_tools.team import tools as team
from athlete_tools.web import tools as web
from athlete_tools.workflows import tools as workflows

TOOLS = (
    *files.TOOLS,
    *shell.TOOLS,
    *planning.TOOLS,
    *memory.TOOLS,
    *team.TOOLS,
    *workflows.TOOLS,
    *documents.TOOLS,
    *web.TOOLS,
    *browser.TOOLS,
    *mineru.TOOLS,
)


async def close() -> None:
    """Stop the idle worker processes and the browser."""
    await worker.close()
    await pool.close()
