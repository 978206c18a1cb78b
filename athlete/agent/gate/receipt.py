"""Writes a task's receipt in the program's own words: what changed, and what was and was not checked."""

from collections.abc import Sequence

from athlete.journal.events import Ended, Finding, JobStarted, Kind, Paused
from athlete.journal.notes import demand
from athlete.journal.task import Task
from athlete.settings.language import amount, say, some

MARKS = {"failed": "✗", "unchecked": "○", "passed": "✓"}
MOST_LINES, MOST_FILES = 12, 8
NOTABLE = 100 << 20  # bytes of deleted files whose room the user would expect back


def ending(task: Task, findings: Sequence[Finding]) -> Ended:
    """Return the event that ends a task: as done, or as not done if a finding failed."""
    failures = [finding.label for finding in findings if finding.status == "failed"]
    reason = some(list(dict.fromkeys(failures)), 3, "; ")
    return Ended("not_done" if failures else "done", task.answer.strip(), reason, receipt(task, findings))


def pause(task: Task, jobs: Sequence[JobStarted]) -> Paused:
    """Return the event that shows the answer so far, and lists the jobs and steps that the task waits for."""
    awaited = [*(job.command for job in jobs), *(step.text for step in task.plan if step.id in task.plan.runs)]
    lines = [f"○ {say('job_awaited', command=' '.join(each[:100].split()))}" for each in awaited]
    return Paused(task.answer.strip(), "\n".join(lines))


def receipt(task: Task, findings: Sequence[Finding]) -> str:
    """List what was checked and what changed, for the user. It is empty for a plain question."""
    lines = [f"{mark} {each.label}" for status, mark in MARKS.items() for each in findings if each.status == status]
    facts = [say("withdrawn", name=name, reason=" ".join(why.split())) for name, why in task.withdrawn.items()]
    facts += [say("reviewed", count=len(review.findings)) for review in task.reviews]
    if task.plan.dropped:
        facts.append(say("dropped", steps=some(task.plan.dropped, MOST_FILES, "; ")))
    if task.dropped_checks:
        facts.append(say("dropped_checks", checks=some(list(map(demand, task.dropped_checks)), MOST_FILES, "; ")))
    moved = {old: new for old, new in task.moved.items() if old in task.removed and new in task.changed}
    arrived = set(moved.values())
    listings = {
        "changed": [name for name in task.changed if name not in arrived],
        "moved": [f"{old} → {new}" for old, new in moved.items()],
        "removed": sorted(task.removed - moved.keys()),
        "also_changed": list(task.besides),
        "changed_in_doubt": list(task.doubted),
        "no_copy": list(task.unkept),
    }
    facts += [say(key, files=some(names, MOST_FILES, ", ")) for key, names in listings.items() if names]
    if task.held_bytes >= NOTABLE:
        facts.append(say("room_held", size=amount(task.held_bytes)))
    if not lines and task.calls:
        if task.changed or task.removed or task.besides:
            what = "nothing_checked"
        elif task.may_have_changed:
            what = "nothing_known"
        else:
            what = "nothing_changed"
        lines = [f"○ {say(what)}"]
    return "\n".join([some(list(dict.fromkeys(lines)), MOST_LINES, "\n"), *facts]).strip()


def verdict(findings: Sequence[Finding], kind: Kind) -> str:
    """Return how the checks of one kind stand, in a word."""
    statuses = {finding.status for finding in findings if finding.kind == kind}
    return next((status for status in MARKS if status in statuses), "none")
