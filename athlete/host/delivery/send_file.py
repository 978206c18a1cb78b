"""The model's way to send a file."""

import asyncio
import secrets
import shutil
from pathlib import Path

from athlete.agent.registry import Context, Effect, tool
from athlete.errors import ToolError
from athlete.journal.events import FileQueued
from athlete.store import reserve
from athlete.workspace.paths import digest, replacing


@tool(Effect.READ, lead_only=True)
async def send_file(ctx: Context, path: str, caption: str = "") -> str:
    """Send a finished file to the user, as it is now."""
    session, real = ctx.session, ctx.workspace.file(path)
    name, size, limit = ctx.workspace.name(real), real.stat().st_size, session.recipient.largest_file
    if not 0 < size <= limit:
        raise ToolError(f"{path} has {size:,} bytes, and this chat takes files of 1 to {limit:,}.")
    if name in session.state.task.changed and (opener := session.services.inspectors.openers.get(real.suffix.lower())):
        await opener(session, real)
    copy = ctx.workspace.scratch / "outbox" / secrets.token_hex(8)
    if session.state.task.queued.get(name) == await asyncio.to_thread(digest, real):
        return f"{name} has been queued already, and has not changed since."
    reserve.require(ctx.workspace.state, size)
    ctx.events.append(FileQueued(name, await asyncio.to_thread(_copy, real, copy), str(copy), caption))
    return f"Queued {name} for sending."


def _copy(real: Path, copy: Path) -> str:
    with replacing(copy) as draft:
        shutil.copyfile(real, draft)
    return digest(copy)
