"""What a server returned, as text and pictures for the model."""

import asyncio
import base64
import hashlib
import mimetypes
from pathlib import Path

import msgspec
from mcp import types

from athlete.agent.registry import Context
from athlete.errors import ToolError
from athlete.workspace.paths import save
from athlete_tools import worker
from athlete_tools.untrusted import as_data


async def result_text(ctx: Context, result: types.CallToolResult) -> str:
    """Return a call's result as text, and show its images to the model. Raises ToolError for an error result."""
    parts = [await _part(ctx, block) for block in result.content]
    if result.structured_content is not None and not any(block.type == "text" for block in result.content):
        parts.append(msgspec.json.encode(result.structured_content).decode())
    text = as_data("\n".join(parts), "mcp")
    if result.is_error:
        raise ToolError(text)
    return text


async def _part(ctx: Context, block: types.ContentBlock) -> str:
    match block.resource if isinstance(block, types.EmbeddedResource) else block:
        case types.TextContent(text=text) | types.TextResourceContents(text=text):
            return text
        case (
            types.ImageContent(data=data, mime_type=kind)
            | types.AudioContent(data=data, mime_type=kind)
            | types.BlobResourceContents(blob=data, mime_type=kind)
        ):
            return await _attachment(ctx, data, kind or "application/octet-stream")
        case _:
            return block.model_dump_json(exclude_none=True)


async def _attachment(ctx: Context, data: str, kind: str) -> str:
    """Save binary content, and say where it is. A broken one must not turn a call that did its work into an error."""
    try:
        file = await asyncio.to_thread(_keep, ctx.workspace.results, data, kind)
        if kind.startswith("image/") and kind != "image/svg+xml":
            ctx.show(await worker.call("documents.images.reading:preview", file))
    except (ValueError, ToolError) as error:
        return f"[{kind} that cannot be read: {error}]"
    return f"[{kind}, saved as {file}]"


def _keep(folder: Path, encoded: str, kind: str) -> Path:
    data = base64.b64decode(encoded)
    suffix = mimetypes.guess_extension(kind) or ""
    file = folder / f"{hashlib.sha256(data).hexdigest()[:12]}{suffix}"
    save(file, data)
    return file
