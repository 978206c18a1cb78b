"""Runs the model's tool calls. How each one runs follows from its declared effect, here and nowhere else."""

import asyncio
import contextlib
import dataclasses
import hashlib
import itertools
import logging
import time
from typing import Any

from athlete.agent import approvals, compaction, guides, prompt
from athlete.agent.events import Asked, Event, Finished, Started
from athlete.agent.questions import Unanswered
from athlete.agent.registry import Context, Effect, Tool
from athlete.agent.session import Session
from athlete.errors import ToolError
from athlete.models.base import Call
from athlete.settings.secrets import redact
from athlete.store.database import StoreError
from athlete.store.store import StalePosition
from athlete.text import printable
from athlete.workspace import changes
from athlete.workspace.paths import Workspace, save

log = logging.getLogger(__name__)

LONGEST_RESULT = 24_000  # characters; less where the context is small


async def act(session: Session) -> None:
    """Run the next call, or, if it only reads, all the reads that stand with it."""
    state, registry = session.state, session.agent.registry
    pending = list(state.pending.values())
    first = pending[0]
    await registry.prepare(names=[call.name for call in pending if call.id not in state.started])

    def goes_along(call: Call) -> bool:  # a helper may write, so reads do not run beside one
        return registry.effect(call.name) is Effect.READ and registry.delegates(call.name) == registry.delegates(
            first.name
        )

    if state.last.cut:
        await session.record(*(Finished(call.id, prompt.CUT_CALL, error=True) for call in pending))
    elif first.id in state.started:
        await session.record(await abandoned(session, first))
    elif reads := list(itertools.takewhile(goes_along, pending)):
        outcomes = await asyncio.gather(*(_run(session, call) for call in reads))
        happened = list(itertools.chain.from_iterable(outcomes))
        asked = [event for event in happened if isinstance(event, Asked)]
        await session.record(*(event for event in happened if event not in asked), *asked[:1])
    else:
        await session.record(*await _run(session, first))


async def abandoned(session: Session, call: Call) -> Finished:
    """The result of a call that a crash or a stop came in the way of."""
    if (snapshot := session.state.started.get(call.id)) is None:
        return Finished(call.id, prompt.NOT_RUN, error=True)
    edits = await changes.since(session.workspace, snapshot) if snapshot else ()
    return Finished(call.id, prompt.INTERRUPTED, error=True, edits=edits)


async def _run(session: Session, call: Call) -> list[Event]:
    context, workspace, begun = Context(session, call.id), session.workspace, time.monotonic()
    change, failed, images = changes.Change(), False, []
    try:
        tool = session.agent.registry.get(call.name)
        arguments = tool.parse(call.arguments)
        async with contextlib.AsyncExitStack() as stack:
            if tool.effect is not Effect.READ:
                context = await _begin(context, tool, arguments)
            if context.snapshot:
                change = await stack.enter_async_context(changes.watching(workspace, context.leave, context.snapshot))
            text = await tool.run(context, arguments)
        images = [await asyncio.to_thread(_keep, workspace, image) for image in context.images]
    except Unanswered as waiting:
        return [waiting.asked]
    except (StoreError, StalePosition):
        raise
    except Exception as error:  # whatever went wrong, the call gets its one result
        if not isinstance(error, ToolError | OSError):
            log.exception("%s failed", call.name)
        text, failed = f"Error: {str(error) or type(error).__name__}", True
        context.events.clear()
    if not failed and tool.delegates:
        return context.events
    if not failed:
        context.events.extend(await guides.met(session, arguments.get("path"), change.edits))
    if session.has_model and len(text) > (longest := min(LONGEST_RESULT, compaction.window(session) // 2)):
        text = await asyncio.to_thread(_shorten, workspace, text, longest)
    text = printable(text + prompt.refused(change.refused)) or "(no output)"
    seconds = round(time.monotonic() - begun, 3)
    return [*context.events, Finished(call.id, text, failed, change.edits, seconds, tuple(images))]


async def _begin(context: Context, tool: Tool, arguments: dict[str, Any]) -> Context:
    """Get the approval that a call needs, take a snapshot of what it may change, and record that it starts."""
    if context.session.state.planning:
        raise ToolError(prompt.PLAN_FIRST)
    if (task := context.session.state.task).rigor != "simple" and not task.plan.steps:
        raise ToolError(prompt.PLAN_NEEDED)
    if task.flowing and tool.effect is Effect.WRITE:
        raise ToolError(prompt.FLOW_RUNNING)
    workspace, files, snapshot = context.workspace, None, ""
    if tool.effect is Effect.WRITE and arguments.get("path"):
        files = [workspace.writable(arguments["path"])]
    elif tool.preview:
        files = list(await asyncio.to_thread(tool.preview, context, **arguments))
    leave = await approvals.clear(context, tool, arguments, files or [])
    if tool.effect is Effect.WRITE:
        exact = (
            files is not None
            and not any(file.is_dir() for file in files)
            and not (arguments.get("path") or "").endswith("/")
        )
        inside = [workspace.name(file) for file in files or () if file.is_relative_to(workspace.root)]
        snapshot = await changes.snapshot(workspace, inside if exact else None)
    await context.session.record(Started(context.call, time.time(), snapshot))
    return dataclasses.replace(context, leave=leave, snapshot=snapshot)


def _keep(workspace: Workspace, image: bytes) -> str:
    save(file := workspace.scratch / "images" / hashlib.sha256(image).hexdigest(), image)
    return str(file)


def _shorten(workspace: Workspace, text: str, longest: int) -> str:
    """Put a long result in a file, and return its head and tail."""
    text, end = redact(printable(text)), longest // 4
    try:
        line = text.count("\n", 0, end) + 1
        rest = f'Read on with read_file(path="{workspace.keep(text)}", start_line={line}), or search that file.'
    except OSError as error:
        rest = f"They could not be saved: {error.strerror}."
    return f"{text[:end]}\n[{len(text) - 2 * end:,} characters are left out here. {rest}]\n{text[-end:]}"
