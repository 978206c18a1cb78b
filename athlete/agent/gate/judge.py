"""The gate: decides from evidence of its own whether a task may finish."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Container, Iterable
from pathlib import Path

from msgspec import structs

from athlete.agent import prompt
from athlete.agent.gate import answers, checks
from athlete.agent.gate.claims import DOCUMENTS, OTHERS, Claim, claims
from athlete.agent.session import Session
from athlete.errors import ToolError
from athlete.journal.events import LEAD, Check, Finding
from athlete.journal.task import Task
from athlete.settings.language import say, some
from athlete.workspace.paths import Workspace
from athlete.workspace.snapshots.survey import CLOCK_GRAIN
from athlete.workspace.tree import walk

MOST_OPENED, MOST_PARSED = 200, 1000


async def judge(session: Session) -> tuple[Finding, ...]:
    """Run all of a task's checks, and return the findings.

    Every check is run afresh, so a pass is never older than the task's last change.
    """
    if session.state.last.cut:
        return (Finding("claim", "failed", say("answer_cut"), prompt.CUT_ANSWER),)
    action, flow = session.action, session.state.task.flow
    if not session.state.task.answer.strip() and session.has_model:
        return (Finding("claim", "failed", say("answer_empty"), prompt.NO_ANSWER),)
    parts = [_plan, _commands, _verification, _acceptance]  # commands first, since they can change files
    if action and action.kind not in ("agent", "flow"):
        parts = [_acceptance]
    elif not flow:  # a workflow's output is data, such as a translation, and claims nothing
        parts.append(_claims)
    if action and action.schema and (fault := answers.fault(session.state.task.answer, action.schema)):
        return (Finding("acceptance", "failed", say("schema_unmet", fault=fault), answers.demand(action.schema)),)
    found = [finding for part in parts async for finding in part(session)]
    return tuple(dict.fromkeys(found))


async def _plan(session: Session) -> AsyncIterator[Finding]:
    """Yield a finding for each open step, unmerged worktree and unsettled conflict."""
    task, workspace = session.state.task, session.workspace
    for step in task.plan.having("pending", "running", "merged", "failed"):
        if step.named and step.added and task.plan.standing(step) == "failed":
            yield Finding("plan", "unchecked", say("step_open", step=step.text[:80]))
        else:
            cure = f"Do step {step.id} and mark it completed with todo_write."
            yield Finding(
                "plan",
                "failed",
                say("step_open", step=step.text[:200]),
                cure if step.worker == LEAD else prompt.STEP_FAILED,
            )
    for name, closed in task.trees.items():
        if not (closed or task.flow):  # in a workflow it is a failed step's, which has since been done again
            cure = "Load the skill `team`, and merge, keep or remove it."
            yield Finding("plan", "failed", say("tree_open", path=workspace.trees / name), cure)
        elif not closed or (closed.kept and not closed.conflicts):
            yield Finding("plan", "unchecked", say("tree_open", path=workspace.trees / name))
        for path in closed.conflicts if closed else ():
            if await asyncio.to_thread(_has_markers, workspace, path):
                yield Finding("plan", "failed", say("markers_left", path=path), "Settle the lines between the markers.")


async def _verification(session: Session) -> AsyncIterator[Finding]:
    """Open the documents and parse the code that the task made, and ask for a check if its code has none."""
    task, inspectors = session.state.task, session.services.inspectors
    made = [path for path in _made(session) if not path.startswith("/")]

    async def of_kinds(suffixes: Container[str]) -> list[str]:
        return await asyncio.to_thread(_of_kinds, made, suffixes) if made else []

    deliverables = await of_kinds(inspectors.openers)
    parsed = await of_kinds({*inspectors.parsed, *inspectors.code})
    code = await of_kinds(inspectors.code)
    deliverables.sort(key=lambda path: Path(path).name not in task.answer)
    for path in deliverables[:MOST_OPENED]:
        if _exists(session.workspace, path):
            yield await checks.run("verification", session, Check(file=path))
    if len(deliverables) > MOST_OPENED:
        yield Finding("verification", "unchecked", say("not_opened", count=len(deliverables) - MOST_OPENED))
    for finding in await _syntax(session, parsed):
        yield finding
    for job in session.state.live_jobs:
        yield Finding("verification", "unchecked", say("job_serves", command=job.command[:100]))
    unverified = not (session.services.settings.verify_command or session.lead or task.flow)
    if unverified and code:
        if task.asked_for_check or any(check.command or check.ran or check.url for check in task.all_checks):
            yield Finding("verification", "unchecked", say("no_verify_command"))
        else:
            yield Finding("verification", "failed", say("code_unchecked"), prompt.NAME_A_CHECK, asks_for_check=True)


async def _syntax(session: Session, paths: list[str]) -> list[Finding]:
    if not paths:
        return []
    present = await asyncio.to_thread(_present, session.workspace, paths[:MOST_PARSED])
    try:
        faults = await session.services.inspectors.syntax(list(present.values())) if present else []
    except ToolError:
        faults = [None] * len(present)
    found = dict(zip(present, faults, strict=True)) | dict.fromkeys(paths[MOST_PARSED:])
    findings = [
        Finding("verification", "failed", say("syntax_error", path=path), fault)
        for path, fault in found.items()
        if fault
    ]
    if sound := [path for path, fault in found.items() if fault == ""]:
        findings.append(Finding("verification", "passed", say("syntax_sound", files=some(sound, 5, ", "))))
    if unknown := [path for path, fault in found.items() if fault is None]:
        findings.append(Finding("verification", "unchecked", say("not_parsed", files=some(unknown, 5, ", "))))
    return findings


async def _commands(session: Session) -> AsyncIterator[Finding]:
    """Run the checks that are commands.

    The model's own run first, so that none of them can undo what the user's have found.
    """
    task = session.state.task
    for check in sorted((each for each in task.all_checks if each.command), key=task.checks.__contains__):
        yield await _accepted(session, check)
    if (command := session.services.settings.verify_command) and (task.changed or task.removed or task.unsure):
        yield await checks.run("verification", session, Check(command=command))


async def _acceptance(session: Session) -> AsyncIterator[Finding]:
    for check in session.state.task.all_checks:
        if not check.command:
            yield await _accepted(session, check)


async def _accepted(session: Session, check: Check) -> Finding:
    finding = await checks.run("acceptance", session, check)
    if check in session.state.task.checks:
        return finding
    return structs.replace(finding, label=say("own_check", check=finding.label))


async def _claims(session: Session) -> AsyncIterator[Finding]:
    """Check that each file which the answer names exists, and that the user has it."""
    task, workspace = session.state.task, session.workspace
    if not (claimed := _claimed(task)):
        return
    made = await asyncio.to_thread(_absolute, workspace, _made(session))
    excused = [*task.withdrawn, *await asyncio.to_thread(_absolute, workspace, list(task.removed))]
    everything: list[str] | None = None
    for claim in claimed:
        if own := [path for path in await asyncio.to_thread(claim.among, made) if _exists(workspace, path)]:
            if await _unsent(session, claim, own):
                yield Finding("claim", "failed", say("file_unsent", path=claim.name), prompt.unsent(own[0]))
        elif not _exists(workspace, claim.name) and await asyncio.to_thread(claim.among, excused) == []:
            everything = everything or await asyncio.to_thread(_all_files, workspace)
            if not (found := await asyncio.to_thread(claim.among, everything)):
                cure = "Your reply names it. Make the file; or, if you do not claim that it exists, use withdraw_claim."
                yield Finding("claim", "failed", say("file_missing", path=claim.name), cure)
            elif task.first_write:  # so that an older file of that name does not pass for the task's own
                yield Finding("claim", "passed", say("file_exists", path=workspace.name(Path(found[0]))))


def _claimed(task: Task) -> list[Claim]:
    return list(dict.fromkeys(claims(task.answer, DOCUMENTS + OTHERS if task.calls else DOCUMENTS)))


def _made(session: Session) -> list[str]:
    """Return what the task changed.

    A named file counts by its age too, since it may be ignored, or its author in doubt.
    """
    task, workspace = session.state.task, session.workspace
    named = [workspace.file(claim.name) for claim in _claimed(task) if _exists(workspace, claim.name)]
    fresh = [workspace.name(file) for file in named if 0 < task.first_write - CLOCK_GRAIN <= file.stat().st_ctime]
    return list(dict.fromkeys([*task.changed, *task.cut_short, *(name for name in fresh if name not in task.attached)]))


async def _unsent(session: Session, claim: Claim, made: list[str]) -> bool:
    for file in map(session.workspace.file, made):
        if file.stat().st_size > session.recipient.largest_file or await checks.delivered(session, file):
            return False
    return claim.name.lower().endswith(DOCUMENTS)


def _of_kinds(paths: list[str], suffixes: Container[str]) -> list[str]:
    return [path for path in paths if os.path.splitext(path)[1].lower() in suffixes]


def _present(workspace: Workspace, paths: list[str]) -> dict[str, Path]:
    return {path: workspace.readable(path) for path in paths if _exists(workspace, path)}


def _exists(workspace: Workspace, path: str) -> bool:
    with contextlib.suppress(ToolError, OSError):
        return workspace.readable(path).is_file()
    return False


def _has_markers(workspace: Workspace, path: str) -> bool:
    return _exists(workspace, path) and b"<<<<<<< workspace" in workspace.file(path).read_bytes()


def _absolute(workspace: Workspace, paths: Iterable[str]) -> list[str]:
    return [str(workspace.root / path) for path in paths]


def _all_files(workspace: Workspace) -> list[str]:
    return [entry.path for _, entry in walk(workspace, workspace.root)]
