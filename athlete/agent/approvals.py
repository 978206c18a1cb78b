"""Which calls need a person's approval. One holds for that very call, on the files as they were shown."""

import asyncio
import hashlib
import os
import re
import shlex
from pathlib import Path
from typing import Any

import msgspec

from athlete.agent.events import NO, Asked
from athlete.agent.questions import ask
from athlete.agent.registry import Context, Effect, Tool
from athlete.agent.session import Session
from athlete.errors import ToolError
from athlete.settings.language import say
from athlete.workspace import sandbox
from athlete.workspace.changes import Leave
from athlete.workspace.diffs import diff
from athlete.workspace.paths import digest

REFUSED = "The user did not approve this, so it was not done. Do not try it another way; ask, or do without."


async def clear(context: Context, tool: Tool, arguments: dict[str, Any], files: list[Path]) -> Leave:
    """Raises if a person has yet to answer, or has refused."""
    session, workspace = context.session, context.workspace
    always = session.agent.settings.approval == "always"
    if tool.runs_commands:
        command = f"cd {shlex.quote(arguments.get('cwd') or '')}\n" * bool(arguments.get("cwd")) + arguments["command"]
        return await clear_command(session, context.call, command, bool(arguments.get("outside")), always)
    protected = any(workspace.protects(workspace.name(file)) for file in files)
    if not (kind := "protected" if protected else tool.name if tool.risky else "change" if always else ""):
        return Leave()
    shown, seen = await asyncio.to_thread(_describe, context, tool, arguments, files)
    _approve(session, kind, context.call, shown, seen)
    return Leave(approved=True)


async def clear_command(session: Session, purpose: str, command: str, outside: bool, always: bool = False) -> Leave:
    workspace, off = session.workspace, session.agent.settings.sandbox == "off"
    unconfined = off or outside or not await sandbox.backend(workspace)
    if unconfined and not off and workspace.hidden:  # a further user could otherwise approve their way to the keys
        raise ToolError("Only Athlete's owner can have a command run outside the sandbox.")
    if kind := "outside" if unconfined and not off else "command" if always else "":
        seen = await asyncio.to_thread(lambda: _digests(_named(workspace.root, command)))
        _approve(session, kind, purpose, fenced(command, "sh"), seen)
    return Leave(outside=unconfined, approved=kind == "outside")


def _named(root: Path, command: str) -> list[Path]:
    """The workspace's files that a command names, also from a folder that it names."""
    quoted = (text for _, text in re.findall(r"""(['"])(.*?)\1""", command))
    words = sorted({*re.split(r"""[\s;&|<>()'"=]+""", command), *quoted})
    folders = {root, *(root / word for word in words if os.path.isdir(root / word))}
    files = (folder / word for folder in sorted(folders) for word in words)
    return [file for file in files if file.is_relative_to(root) and os.path.isfile(file)]


def _approve(session: Session, kind: str, purpose: str, shown: str, seen: str) -> None:
    if kind not in (session.lead or session).state.allowed:
        key = f"{purpose} {hashlib.sha256(f'{shown} {seen}'.encode()).hexdigest()[:24]}"
        head = say(f"approve_{kind}") if kind in ("outside", "command", "protected", "change") else say("approve_tool")
        options = say("option_approve"), say("option_always"), say("option_reject")
        if ask(session.state, Asked(key, f"{head}\n\n{shown}", options, yes_or_no=True, kind=kind)) == NO:
            raise ToolError(REFUSED)


def _describe(context: Context, tool: Tool, arguments: dict[str, Any], files: list[Path]) -> tuple[str, str]:
    if tool.effect is Effect.WRITE and tool.preview:
        outcome = tool.preview(context, **arguments).items()
        patch = "".join(diff(context.workspace.name(file), _bytes(file), data) for file, data in outcome)
        return fenced(patch or say("no_file_changed"), "diff"), _digests(files)
    given = msgspec.json.format(msgspec.json.encode({k: value for k, value in arguments.items() if value is not None}))
    return fenced(f"{tool.name} {given.decode()}", "json"), _digests(files)


def _bytes(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


def _digests(files: list[Path]) -> str:
    return " ".join(digest(file) if os.path.isfile(file) and os.access(file, os.R_OK) else "-" for file in files)


def fenced(text: str, language: str) -> str:
    """A code block that the text cannot close, with characters that hide or reorder text made visible."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    visible = "".join(c if c.isprintable() or c in "\n\t\u3000" else ascii(c)[1:-1] for c in text.replace("\r\n", "\n"))
    return f"{fence}{language}\n{visible.rstrip()}\n{fence}"
