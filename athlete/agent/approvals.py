"""Asks for approval of the calls that need it. An approval holds for one call, on the files as they were shown."""

import asyncio
import dataclasses
import hashlib
import os
import re
import shlex
from pathlib import Path
from typing import Any

import msgspec

from athlete.agent.questions import ask
from athlete.agent.registry import Command, Context, Effect, Tool
from athlete.agent.session import Session
from athlete.errors import ToolError
from athlete.journal.events import NO, Asked
from athlete.settings.language import say, some
from athlete.workspace import sandbox, watching
from athlete.workspace.diffs import diff
from athlete.workspace.paths import digest
from athlete.workspace.watching import Permissions, Watch

OWN_WORDS = ("outside", "command", "protected", "change", "no_undo")
"""The kinds of approval that have a question of their own. Any other is the name of a tool."""
REFUSED = "The user did not approve this, so it was not done. Do not try it another way; ask, or do without."


async def clear(
    session: Session, context: Context, tool: Tool, arguments: dict[str, Any], files: list[Path]
) -> Permissions:
    """Get the approval that a call needs, if any. Raises if a person has yet to answer, or has refused."""
    workspace = session.workspace
    always = session.services.settings.approval == "always" and tool.effect.is_lasting
    if tool.command:
        command = tool.command(**arguments)
        return await clear_command(session, context.call, _shown(command), command.outside, always)
    protected = any(workspace.protects(workspace.name(file)) for file in files)
    if protected:
        kind = "protected"
    elif tool.risky:
        kind = tool.name
    elif always:
        kind = "change"
    else:
        return Permissions()
    shown, seen = await asyncio.to_thread(_describe, context, tool, arguments, files)
    _approve(session, kind, context.call, shown, seen)
    return Permissions(approved=True)


async def clear_command(
    session: Session, purpose: str, command: str, outside: bool, always: bool = False
) -> Permissions:
    """Get the approval that a command needs, if any, and return what it may do. Raises as `clear` does."""
    workspace = session.workspace
    sandbox_off = session.services.settings.sandbox == "off"
    leaves_sandbox = not sandbox_off and (outside or not await sandbox.backend(workspace))
    if leaves_sandbox and not session.rights.may_leave_sandbox:  # or a guest could approve their way to the keys
        raise ToolError("Only Athlete's owner can have a command run outside the sandbox.")
    if leaves_sandbox or always:
        seen = await asyncio.to_thread(lambda: _digests(_named(workspace.root, command)))
        _approve(session, "outside" if leaves_sandbox else "command", purpose, fenced(command, "sh"), seen)
    return Permissions(outside=sandbox_off or leaves_sandbox, approved=leaves_sandbox)


async def watch_call(
    session: Session, call: str, tool: Tool, arguments: dict[str, Any], permissions: Permissions, only: list[str] | None
) -> Watch:
    """Begin to watch a call that writes. Raises, as `clear` does, if it could destroy a file that nothing keeps."""
    if tool.command:
        command = tool.command(**arguments)
        return await watch_command(session, call, _shown(command), permissions, command.no_undo)
    watch = await watching.begin(session.workspace, session.root.row.id, call, permissions, only)
    if only is not None or not tool.writes:
        _clear_losses(session, watch, call, _given(tool, arguments), [*watch.exposed, *watch.too_large])
    return watch


async def watch_command(
    session: Session, purpose: str, command: str, permissions: Permissions, no_undo: bool = False
) -> Watch:
    """Begin to watch a command. The sandbox guards the files that nothing keeps; where it cannot, the user is asked.

    So they are with `no_undo`, by which the model says that the command has to change those files.
    """
    watch = await watching.begin(session.workspace, session.root.row.id, purpose, permissions)
    if no_undo:
        at_risk = [*watch.exposed, *watch.leased]
    elif watch.exposed and not watch.masks:
        at_risk = watch.exposed
    else:
        at_risk = []
    _clear_losses(session, watch, purpose, fenced(command, "sh"), at_risk)
    return watch


def _clear_losses(session: Session, watch: Watch, purpose: str, shown: str, at_risk: list[str]) -> None:
    """Ask before a call may change files of which no copy is kept. Unless it is approved, the watch is dropped."""
    try:
        if at_risk:
            named_first = sorted(at_risk, key=lambda name: name.partition("/")[0] not in shown)
            _approve(session, "no_undo", purpose, shown, "no_undo", files=some(named_first, 5, ", "))
            watch.permissions = dataclasses.replace(watch.permissions, no_undo=True)
    except Exception:
        watch.abandon()
        raise


def _shown(command: Command) -> str:
    return f"cd {shlex.quote(command.cwd)}\n{command.line}" if command.cwd else command.line


def _named(root: Path, command: str) -> list[Path]:
    """Return the workspace's files that a command names, also from a folder that it names."""
    quoted = (text for _, text in re.findall(r"""(['"])(.*?)\1""", command))
    words = sorted({*re.split(r"""[\s;&|<>()'"=]+""", command), *quoted})
    folders = {root, *(root / word for word in words if os.path.isdir(root / word))}
    files = (folder / word for folder in sorted(folders) for word in words)
    return [file for file in files if file.is_relative_to(root) and os.path.isfile(file)]


def _approve(session: Session, kind: str, purpose: str, shown: str, seen: str, **values: str) -> None:
    """Return once the user has approved exactly what is shown. Raises Unanswered, or ToolError if they refuse."""
    if kind not in (session.lead or session).state.allowed:
        key = f"{purpose} {hashlib.sha256(f'{shown} {seen}'.encode()).hexdigest()[:24]}"
        head = say(f"approve_{kind}" if kind in OWN_WORDS else "approve_tool", **values)
        options = say("option_approve"), say("option_always"), say("option_reject")
        if ask(session.state, Asked(key, f"{head}\n\n{shown}", options, "approval", scope=kind)) == NO:
            raise ToolError(REFUSED)


def _describe(context: Context, tool: Tool, arguments: dict[str, Any], files: list[Path]) -> tuple[str, str]:
    """Return what the user is shown of a call, and the digests of the files that it would change."""
    if tool.effect is Effect.WRITE and tool.preview:
        outcome = tool.preview(context, **arguments).items()
        patch = "".join(diff(context.workspace.name(file), _bytes(file), data) for file, data in outcome)
        return fenced(patch or say("no_file_changed"), "diff"), _digests(files)
    return _given(tool, arguments), _digests(files)


def _given(tool: Tool, arguments: dict[str, Any]) -> str:
    given = msgspec.json.format(msgspec.json.encode({k: value for k, value in arguments.items() if value is not None}))
    return fenced(f"{tool.name} {given.decode()}", "json")


def _bytes(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def _digests(files: list[Path]) -> str:
    return " ".join(digest(file) if os.path.isfile(file) and os.access(file, os.R_OK) else "-" for file in files)


def fenced(text: str, language: str) -> str:
    """Return a code block that the text cannot close, with characters that hide or reorder text made visible."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    visible = "".join(c if c.isprintable() or c in "\n\t\u3000" else ascii(c)[1:-1] for c in text.replace("\r\n", "\n"))
    return f"{fence}{language}\n{visible.rstrip()}\n{fence}"
