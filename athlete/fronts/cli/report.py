"""Reports how a session stands to scripts, as JSON and as an exit status."""

from msgspec import structs

from athlete.agent.gate.receipt import verdict
from athlete.host.channel import Text
from athlete.host.rendering import outcome, question
from athlete.journal.state import State
from athlete.models.base import Json
from athlete.store.store import SessionRow

EXIT_STATUS = {"done": 0, "failed": 1, "misconfigured": 2, "not_done": 3, "waiting": 4, "stopped": 130}


def exit_status(state: State) -> int:
    """Return the exit status for how the session's task stands."""
    if state.question:
        return EXIT_STATUS["waiting"]
    if not (ended := state.task.outcome):
        return 0
    return EXIT_STATUS["misconfigured" if ended.misconfigured else ended.status]


def summary(row: SessionRow, state: State) -> Json:
    """Return what --json prints of a session."""
    task, ended = state.task, state.task.outcome
    return {
        "sessionId": row.id,
        "status": row.status,
        "completed": row.status == "done",
        "unfinishedReason": None if row.status == "done" else (ended and ended.reason) or row.status,
        "answer": ended.answer if ended else "",
        "receipt": ended.receipt if ended else "",
        "question": state.question and {"text": state.question.text, "options": state.question.options},
        "plan": [structs.asdict(step) | {"status": task.plan.standing(step)} for step in task.plan],
        "outputs": task.outputs,
        "steps": task.flow.ended if task.flow else {},
        "blueprint": task.blueprint,
        "decisions": [{"question": question, "answer": answer} for question, answer in task.decisions],
        "files": list(task.changed | task.queued),
        **{
            kind: {
                "status": verdict(task.findings, kind),
                "checks": [{"status": each.status, "label": each.label} for each in task.findings if each.kind == kind],
            }
            for kind in ("verification", "acceptance")
        },
        "usage": {
            "inputTokens": task.usage.input,
            "cachedTokens": task.usage.cached,
            "outputTokens": task.usage.output,
        },
    }


def last_word(state: State) -> Text | None:
    """Return the question that a session waits for, or else how its task ended."""
    if state.question:
        return question(state.question)
    return outcome(state.task.outcome) if state.task.outcome else None
