"""Runs the model's tool calls. How each one runs follows from its declared effect, here and nowhere else."""

import asyncio
import contextlib
import dataclasses
import hashlib
import itertools
import logging
import time
from typing import Any

import msgspec

from athlete.agent import approvals, prompt
from athlete.agent.context import compaction, project_instructions
from athlete.agent.questions import Unanswered
from athlete.agent.registry import Context, Effect, Tool
from athlete.agent.session import Session
from athlete.errors import ToolError
from athlete.journal import notes
from athlete.journal.events import Asked, Event, Finished, Started
from athlete.models.base import Call
from athlete.settings.secrets import redact
from athlete.store.database import StoreError
from athlete.store.store import StalePosition
from athlete.text import printable
from athlete.workspace import watching
from athlete.workspace.paths import Workspace, save
from athlete.workspace.snapshots.running import Change
from athlete.workspace.watching import Watch

log = logging.getLogger(__name__)

LONGEST_RESULT = 24_000  # characters; less where the context is small


async def act(session: Session) -> None:
    """Run the next call, or, if it only reads, all the reads that stand with it."""
    state, registry = session.state, session.services.registry
    pending = list(state.pending.values())
    first = pending[0]
    await registry.prepare(names=[call.name for call in pending if call.id not in state.started])

    def goes_along(call: Call) -> bool:  # a helper may write, so reads do not run beside one
        is_alike = registry.delegates(call.name) == registry.delegates(first.name)
        return registry.effect(call.name).is_parallel and is_alike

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
    """Return the result of a call that a crash or a stop cut short, with the files that it had changed."""
    if (snapshot := session.state.started.get(call.id)) is None:
        return Finished(call.id, notes.NOT_RUN, error=True)
    change = await watching.recover(session.workspace, call.id, snapshot)
    return Finished(
        call.id, prompt.INTERRUPTED, error=True, edits=change.edits, notices=change.notices, interrupted=True
    )


async def _run(session: Session, call: Call) -> list[Event]:
    """Run one call, and return its events. If it needs an answer first, that is only the question."""
    workspace, begun = session.workspace, time.monotonic()
    watch: Watch | None = None
    added: list[Event] = []
    failed = False
    images = []
    try:
        tool = session.services.registry.get(call.name)
        arguments = tool.parse(call.arguments)
        context = session.context(tool, call.id)
        watch = await _begin(session, context, tool, arguments)
        async with watch or contextlib.nullcontext():
            text = _as_text(session, await tool.run(dataclasses.replace(context, watch=watch), arguments))
        images = [await asyncio.to_thread(_keep, workspace, image) for image in context.images]
        added = context.events
    except Unanswered as waiting:
        return [waiting.asked]
    except (StoreError, StalePosition):
        raise
    except Exception as error:  # whatever went wrong, the call gets its one result
        if not isinstance(error, ToolError | OSError):
            log.exception("%s failed", call.name)
        text, failed = f"Error: {str(error) or type(error).__name__}", True
    if not failed and tool.delegates:
        return added
    change = watch.change if watch else Change()
    ran = watch.ran if watch else None
    if not failed:
        added += await project_instructions.for_touched_folders(
            session, arguments.get(tool.reads or tool.guarded_argument), change.edits
        )
    if session.has_model:  # otherwise the result is a step's output, and has to stay as it is
        if len(text) > (longest := min(LONGEST_RESULT, compaction.window(session) // 2)):
            text = await asyncio.to_thread(_shorten, workspace, text, longest)
        text += prompt.side_effects_note(watch, session.rights) if watch else ""
    seconds = round(time.monotonic() - begun, 3)
    status = ran.exit_status if ran else None
    text = printable(text)
    return [
        *added,
        Finished(call.id, text, failed, change.edits, seconds, tuple(images), status, change.notices),
    ]


async def _begin(session: Session, context: Context, tool: Tool, arguments: dict[str, Any]) -> Watch | None:
    """Get the approval that a call needs, start to watch what it may change, and record that it starts."""
    _require_plan(session, tool.effect)
    workspace = session.workspace
    files = []
    watch = None
    if path := arguments.get(tool.guarded_argument):
        files = [workspace.writable(path)]
    elif tool.preview:
        files = list(await asyncio.to_thread(tool.preview, context, **arguments))
    permissions = await approvals.clear(session, context, tool, arguments, files)
    if not tool.effect.runs_once:
        return None
    if tool.effect is Effect.WRITE:
        only = [workspace.name(file) for file in files if workspace.root in file.parents] if files else None
        only = only if tool.writes or tool.preview else None  # any other tool may write elsewhere too
        watch = await approvals.watch_call(session, context.call, tool, arguments, permissions, only)
    try:
        snapshot = watch.before.name if watch else ""
        await session.record(Started(context.call, time.time(), snapshot, permissions.outside or not watch))
    except BaseException:
        if watch:
            watch.abandon()
        raise
    return watch


def _require_plan(session: Session, effect: Effect) -> None:
    """Raise ToolError if the task's plan or workflow does not allow this effect yet."""
    task = session.state.task
    if effect.is_lasting and session.state.planning:
        raise ToolError(notes.PLAN_FIRST)
    if effect.runs_once and task.rigor != "simple" and not task.plan.steps:
        raise ToolError(notes.PLAN_NEEDED)
    if effect is Effect.WRITE and task.flow_running:
        raise ToolError(prompt.FLOW_RUNNING)


def _as_text(session: Session, value: object) -> str:
    """Turn a tool's value into its result. That of a function step is always JSON, so that its "42" stays a text."""
    if isinstance(value, str) and not (session.action and session.action.kind == "function"):
        return value
    return msgspec.json.encode(value, enc_hook=str).decode()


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
