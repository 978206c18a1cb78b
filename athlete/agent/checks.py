"""The kinds of check. The program runs each itself, inside the session's limits."""

from athlete.agent.events import Finding, Kind
from athlete.agent.session import Session
from athlete.errors import ToolError
from athlete.settings.language import say
from athlete.workspace import changes, processes

COMMAND_SECONDS = 600
EVIDENCE = 4000  # characters from the end of a command's output


async def file(kind: Kind, session: Session, path: str) -> Finding:
    try:
        real = session.workspace.file(path)
    except (ToolError, OSError) as error:
        return Finding(kind, "failed", say("file_missing", path=path), str(error))
    if not (opener := session.agent.openers.get(real.suffix.lower())):
        return Finding(kind, "passed", say("file_exists", path=path))
    try:
        unchecked = await opener(session, real)
    except (ToolError, OSError) as error:
        return Finding(kind, "failed", say("file_broken", path=path), f"{error} Write it again, or remove it.")
    if unchecked:
        return Finding(kind, "unchecked", say("file_unchecked", path=path, cause=unchecked))
    return Finding(kind, "passed", say("file_opens", path=path))


async def command(kind: Kind, session: Session, line: str) -> Finding:
    try:
        async with changes.watching(session.workspace):  # a check can run code that the model wrote
            ran = await processes.run(session.workspace, line, COMMAND_SECONDS)
    except (ToolError, OSError) as error:
        return Finding(kind, "failed", say("command_not_run", command=line, cause=error), "Tell the user.")
    if ran.status == 0:
        return Finding(kind, "passed", say("command_passed", command=line))
    return Finding(kind, "failed", say("command_failed", command=line), f"{ran.ending}\n{ran.output[-EVIDENCE:]}")
