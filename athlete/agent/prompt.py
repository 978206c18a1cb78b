"""The program's words to the model. Nothing here changes between steps, so the provider's cache holds."""

import contextlib
import functools
import platform
import re
import shutil
import time
from collections.abc import Iterable, Sequence
from datetime import datetime, tzinfo
from pathlib import Path

from athlete.agent.skills import Skill
from athlete.identity.policy import Rights
from athlete.journal.events import JobStarted, Step
from athlete.journal.notes import demand, note
from athlete.journal.task import Task
from athlete.models.base import Call, decode_json
from athlete.workspace.paths import ASK_FOR_IT, RUN_OUTSIDE, Workspace
from athlete.workspace.sandbox import obstacles
from athlete.workspace.sandbox.python import LIBRARIES
from athlete.workspace.watching import Watch

IN_CHAT = "The user is in a chat and cannot see the workspace. Hand over each deliverable with send_file."
AT_TERMINAL = "The user can open the workspace, so name the path of each deliverable."
SANDBOXED = "Commands can write only there and in $TMPDIR."
PLAIN_STEP = "You are one step of a workflow. Reply with the result alone: no preamble, and no questions."
READ_ONLY = "This session is read-only: you cannot write files or run commands."

INTERRUPTED = (
    "Interrupted, outcome unknown: this call may have run in part or in full. Look at its effects before you repeat it."
)
CUT_CALL = "Not run: your reply hit the output limit. Send less at once, such as a long file in several parts."
CUT_ANSWER = "Your reply hit the output limit. Go on exactly where it stopped."
SEE_FILES = "(with the attachments below)"
NAME_A_CHECK = (
    "You changed code, and no command checks it. Add one that would fail if it were broken, such as the project's "
    "tests, to a step's `checks` with todo_write. If there is none, answer again and say so."
)
NO_ANSWER = "Your reply was empty. Write the answer for the user."


ASK_NO_UNDO = "If a command has to change that, give it no_undo=true, which asks the user."
USER_ANSWERED = "The user answered: "
FLOW_RUNNING = "A workflow is running, and only its steps may change files. The user can end it with /stop."
STEP_FAILED = "Write it as pending for another try, take it over as the lead's, or tell the user."


@functools.cache
def template(name: str) -> str:
    """Return the text of a file in `prompts/`."""
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text(encoding="utf-8")


def system(root: Path, skills: Iterable[Skill], *, in_chat: bool, read_only: bool) -> str:
    """Return the fixed part of the system prompt."""
    return template("system").format(
        root=root,
        system=platform.system(),
        delivery=IN_CHAT if in_chat else AT_TERMINAL,
        limits=READ_ONLY if read_only else f"{SANDBOXED} {_equipment()}",
        skills="\n".join(skill.line for skill in skills),
    )


@functools.cache
def _equipment() -> str:
    """Say what commands can count on, so that no request goes on finding out."""
    office = "LibreOffice is installed (soffice)." if shutil.which("soffice") else "LibreOffice is not installed."
    python = f"Their python has {', '.join(LIBRARIES)}, unless the project has its own .venv; pip install lasts."
    return f"{python} Leave matplotlib's font and style alone: they are set up for Chinese. {office}"


def unsent(path: str) -> str:
    """Return the instruction to send a file that the user does not have yet."""
    return f'Call send_file(path="{path}"): the user does not have this file as it is now.'


def side_effects_note(watch: Watch, rights: Rights) -> str:
    """Return what the model has to know about a call besides its result. Empty, or with a line break in front."""
    change = watch.change
    facts = []
    if change.refused:
        why = "Settings, git's hooks and files outside your step are not yours; a protected file needs a file tool."
        facts.append(f"Undone: the change to {', '.join(change.refused[:20])}. {why}")
    if watch.filled_disk:
        facts.append(
            f"The disk is nearly full, so do not write that much again. The user was told: {change.notices[0]}"
        )
    if watch.ran and (guarded := [watch.workspace.name(path) for path in watch.read_only]):
        named = ", ".join([*guarded[:8], "…"] if guarded[8:] else guarded)
        facts.append(f"Read-only, since no copy can be kept for undo: {named}. {ASK_NO_UNDO}")
    elif watch.needed_a_copy:
        facts.append(f"That file is unchanged. {ASK_NO_UNDO}")
    if watch.ran and watch.ran.status and (copied := watch.copied_meanwhile):  # a few programs will not wait
        facts.append(
            f"If {', '.join(copied[:8])} was temporarily unavailable: it was being copied for undo. Try again."
        )
    if watch.ran and not watch.permissions.outside and watch.workspace.sandbox != "off":
        facts += _obstacles(watch.workspace, watch.ran.output, rights)
    return "\n" + note("\n".join(facts)) if facts else ""


def _obstacles(workspace: Workspace, output: str, rights: Rights) -> list[str]:
    """Say which of a command's errors were the sandbox's doing, and the way round."""
    hidden, read_only = obstacles.met(workspace, output, owner=rights.may_leave_sandbox)
    facts = []
    if hidden:
        facts.append(f"The sandbox hides {', '.join(hidden[:5])}. {ASK_FOR_IT}")
    if read_only:
        facts.append(f"The sandbox keeps {', '.join(read_only[:5])} read-only. Write in the workspace or $TMPDIR.")
    return [*facts, RUN_OUTSIDE] if facts and rights.may_leave_sandbox else facts


def describe(call: Call) -> str:
    """Return a call in one line: its tool, and its first argument."""
    subject = ""
    with contextlib.suppress(ValueError):
        arguments = decode_json(call.arguments, dict)
        subject = next((value for value in arguments.values() if isinstance(value, str)), "")
    return " ".join(f"{call.name} {subject[:100]}".split())


def now(at: float | None = None, zone: tzinfo | None = None) -> str:
    """Format a time, by default the present, as the model is shown it."""
    return datetime.fromtimestamp(at or time.time()).astimezone(zone).strftime("%a %Y-%m-%d %H:%M %z")


def slug(text: str) -> str:
    """Turn a text into a short name that is safe for a folder."""
    return re.sub(r"\W+", "-", text, flags=re.ASCII).strip("-")[:30] or "step"


def assignment(step: Step, worker: str, role: str) -> str:
    """Return the request that a worker gets for a step."""
    facts = [
        f"You are {worker}{f' ({role})' if role else ''}. You do this step for a lead, in a copy of its workspace.",
        f"Change only these, or nothing is merged: {', '.join(step.files)}"
        if step.files
        else "Change only what the step needs.",
        "End with a short report for the lead: what you did, what you found, and what is left.",
    ]
    return f"{step.text}\n\n" + note("\n".join(facts))


def pointer(text: str, file: Path) -> str:
    """Return what replaces a long result in the history: its start, and where to read the rest."""
    return f'{text[:120]}\n[The rest was moved out to save room: read_file(path="{file}")]'


def carried(task: Task, jobs: Sequence[JobStarted], instructions: Sequence[str]) -> str:
    """Return what outlasts a summary word for word: the instructions, the request, and how the work stands."""
    facts = []
    for step in task.plan:
        heading = f"Step {step.id} ({task.plan.standing(step)}, {step.worker}):"
        facts.append(" ".join([heading, step.text, *map(demand, step.all_checks)]))
    facts += [f"Job {job.id} is running: {job.command}" for job in jobs]
    if task.changed:
        facts.append(f"Changed so far: {', '.join(list(task.changed)[-30:])}")
    if task.queued:
        facts.append(f"Sent so far: {', '.join(task.queued)}")
    parts = [*instructions, note("The current request, and all that the user added to it, word for word:"), *task.words]
    return "\n\n".join([*parts, note("\n".join([*facts, "Go on from where the work stands."]))])


def handover(summary: str, whole: Path, carried: str) -> str:
    """Return the message that opens a history after it has been summarised."""
    lead = f"Notes on the conversation so far, which is in {whole}. What they call finished needs no more work."
    return note(f"{lead}\n{summary}") + f"\n\n{carried}"
