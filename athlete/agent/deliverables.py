"""Queues a file for the user: the `send_file` tool, which a workflow's outputs use too."""

import asyncio
import secrets
import shutil
from pathlib import Path

from athlete.agent.registry import Effect, tool
from athlete.agent.session import Session, SessionContext
from athlete.errors import ToolError
from athlete.journal.events import FileQueued
from athlete.store import reserve
from athlete.workspace.paths import digest, replacing


@tool(Effect.SEND, reads="path", lead_only=True)
async def send_file(ctx: SessionContext, path: str, caption: str = "") -> str:
    """Send a finished file to the user, as it is now."""
    if not (queued := await queue(ctx.session, path, caption)):
        return f"{path} has been queued already, and has not changed since."
    ctx.events.append(queued)
    return f"Queued {queued.path} for sending."


async def queue(session: Session, path: str, caption: str = "") -> FileQueued | None:
    """Copy a file for the outbox, and return the event that sends it. None if this very content was queued before."""
    workspace, task = session.workspace, session.state.task
    real = workspace.file(path)
    name, size, limit = workspace.name(real), real.stat().st_size, session.recipient.largest_file
    if not 0 < size <= limit:
        raise ToolError(f"{path} has {size:,} bytes, and this chat takes files of 1 to {limit:,}.")
    if name in task.changed and (opener := session.services.inspectors.openers.get(real.suffix.lower())):
        await opener(session.context(), real)
    if task.queued.get(name) == await asyncio.to_thread(digest, real):
        return None
    reserve.require(workspace.state, size)
    copy = workspace.scratch / "outbox" / secrets.token_hex(8)
    return FileQueued(name, await asyncio.to_thread(_copy, real, copy), str(copy), caption)


def _copy(real: Path, copy: Path) -> str:
    with replacing(copy) as draft:
        shutil.copyfile(real, draft)
    return digest(copy)
