"""The four MinerU tools. They differ only in the skill that shows them."""

import asyncio

from athlete.agent.registry import Context, Effect, Tool
from athlete.errors import ToolError
from athlete.workspace.paths import READINGS
from athlete_tools.documents import reader

KINDS = {"pdf": "a PDF", "image": "an image", "doc": "a Word file (.doc too)", "ppt": "slides (.ppt too)"}


async def read(ctx: Context, path: str, pages: str | None = None) -> str:
    """Read a document with MinerU, or locally if that is not set up or fails."""
    real = ctx.workspace.file(path)
    settings = ctx.settings
    if not settings.mineru_api_token:
        return await reader.read(ctx, real, pages=pages)
    from athlete_tools.mineru.client import MinerU

    try:
        markdown = await MinerU(settings, ctx.workspace.state / READINGS).read(real, pages)
    except ToolError as error:
        why = f"[MinerU was not used: {error} This is the local reading.]"
        try:
            return f"{why}\n{await reader.read(ctx, real, pages=pages)}"
        except ToolError as local:
            raise ToolError(f"MinerU failed: {error} So did the local reader: {local}") from None
    await reader.show(ctx, real)
    return reader.as_data(ctx, real, await asyncio.to_thread(reader.first_page, ctx, markdown))


TOOLS = tuple(
    Tool(
        f"mineru_{kind}_read",
        f'Read {what} as Markdown, by MinerU if it is set up, or else locally. `pages` is like "2,4-6".',
        read,
        Effect.READ,
        f"mineru-{kind}-reading",
        reads="path",
        keys=("mineru_api_token",),
    )
    for kind, what in KINDS.items()
)
