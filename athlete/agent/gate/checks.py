"""Runs one check. The program does so itself, inside the session's limits."""

import asyncio
from collections.abc import Awaitable
from pathlib import Path

from athlete.agent import approvals, prompt
from athlete.agent.gate.contract import vouches
from athlete.agent.session import Session
from athlete.errors import ToolError
from athlete.journal.events import Check, CheckEditedFiles, Finding, Kind
from athlete.settings.language import say
from athlete.workspace import watching
from athlete.workspace.paths import digest

PURPOSE = "check"
COMMAND_SECONDS = 600
EVIDENCE = 4000  # characters from the end of a command's output


async def run(kind: Kind, session: Session, check: Check) -> Finding:
    """Run a check, and return what was found. `kind` says which part of the verdict that belongs to."""
    match check.kind:
        case "command":
            return await _command(kind, session, check)
        case "ran":
            if any(vouches(command, check.ran) for command in session.state.task.passed):
                return Finding(kind, "passed", say("command_passed", command=check.ran))
            cure = "Run it with run_shell after your last change, as the last command, with no pipe, `;` or `||`."
            return Finding(kind, "failed", say("command_not_passed", command=check.ran), cure)
        case "url" | "page":
            address = check.url or check.page
            trial = session.services.inspectors.address(session.context(), check)
            answers, fails = say("address_answers", what=address), say("address_fails", what=address)
            return await _tried(kind, trial, answers, fails, address)
        case "file" | "sent":
            path = check.file or check.sent
            try:
                real = session.workspace.file(path)
            except (ToolError, OSError) as error:
                return Finding(kind, "failed", say("file_missing", path=path), str(error))
            if check.kind == "file":
                return await _file(kind, session, check, real)
            if await delivered(session, real):
                return Finding(kind, "passed", say("file_sent", path=path))
            return Finding(kind, "failed", say("file_unsent", path=path), prompt.unsent(path))


async def abandoned(session: Session) -> list[CheckEditedFiles]:
    """Return an event for what a check's command had changed when a stop or a crash cut it short."""
    change = await watching.recover(session.workspace, PURPOSE)
    return [CheckEditedFiles(change.edits, False, change.notices)] if change.edits or change.notices else []


async def delivered(session: Session, real: Path) -> bool:
    """Return whether the user has this file as it is now. Outside a chat, they always do."""
    return not session.recipient.in_chat or await asyncio.to_thread(digest, real) in session.state.task.queued.values()


async def _file(kind: Kind, session: Session, check: Check, real: Path) -> Finding:
    inspectors, path = session.services.inspectors, check.file
    finding = Finding(kind, "passed", say("file_exists", path=path))
    if opener := inspectors.openers.get(real.suffix.lower()):
        finding = await _tried(
            kind, opener(session.context(), real), say("file_opens", path=path), say("file_broken", path=path), path
        )
    if finding.status == "failed" or check == Check(file=path):
        return finding
    held = await _tried(
        kind, inspectors.content(real, check), say("file_holds", path=path), say("file_lacks", path=path), path
    )
    return finding if held.status == "passed" and finding.status == "unchecked" else held


async def _tried(kind: Kind, trial: Awaitable[str], passed: str, failed: str, subject: str) -> Finding:
    """Await an inspection, and turn its outcome into a finding with the label `passed` or `failed`."""
    try:
        unchecked = await trial
    except (ToolError, OSError) as error:
        return Finding(kind, "failed", failed, str(error))
    if unchecked:
        return Finding(kind, "unchecked", say("partly_checked", path=subject, cause=unchecked))
    return Finding(kind, "passed", passed)


async def _command(kind: Kind, session: Session, check: Check) -> Finding:
    task, settings, line = session.state.task, session.services.settings, check.command
    models_own = kind == "acceptance" and check not in task.checks
    try:
        if models_own and settings.mode == "read-only":
            raise ToolError("No command of yours runs in read-only mode. Take this check out of the plan.")
        always = models_own and settings.approval == "always"
        permissions = await approvals.clear_command(session, f"check {task.calls}", line, outside=False, always=always)
        if cut_short := await abandoned(session):
            await session.record(*cut_short)
        async with await approvals.watch_command(session, PURPOSE, line, permissions) as watch:
            ran = await watch.run(line, COMMAND_SECONDS)
    except (ToolError, OSError) as error:
        return Finding(kind, "failed", say("command_not_run", command=line), str(error))
    if watch.change.edits or watch.change.notices:
        await session.record(CheckEditedFiles(watch.change.edits, models_own, watch.change.notices))
    if ran.status == 0:
        return Finding(kind, "passed", say("command_passed", command=line))
    return Finding(kind, "failed", say("command_failed", command=line), f"{ran.ending}\n{ran.output[-EVIDENCE:]}")
