"""Adds what a task needs beyond the gate: at `standard` a fresh model's review, at `complex` also a person's word."""

import asyncio
import hashlib
import time

from athlete.agent import prompt
from athlete.agent.gate import receipt
from athlete.agent.questions import confirm
from athlete.agent.session import Session
from athlete.journal.events import ANYONE, Action, Ended, Event, ResultConfirmed, Step, StepAdded
from athlete.models.base import Json
from athlete.settings.language import say
from athlete.workspace import snapshots

MOST_REVIEWS = 2
FINDINGS: Json = {
    "type": "object",
    "properties": {"findings": {"type": "array", "items": {"type": "string"}, "maxItems": 10}},
    "required": ["findings"],
}


async def conclude(session: Session) -> list[Event]:
    """Return the end of a task that the gate has judged, or the review that has to come first."""
    task = session.state.task
    if task.failures or task.rigor == "simple" or not (task.calls or task.changed or task.removed):
        return [receipt.ending(task, task.findings)]
    if not task.reviews or (task.changed_since_review and len(task.reviews) < MOST_REVIEWS):
        text = prompt.template("review").format(
            request="\n\n".join(task.words), answer=task.answer, files=", ".join(task.changed) or "none"
        )
        action = Action("agent", schema=FINDINGS, writes=(), reviews=True)
        return [StepAdded(Step(f"review-{len(task.reviews) + 1}", text, worker=ANYONE, added=True, action=action))]
    ending = receipt.ending(task, task.findings)
    if task.rigor == "standard":
        return [ending]
    # The word is given for the files as they are now, so a later change asks again.
    store, names = snapshots.of(session.workspace), sorted([*task.changed, *task.removed])
    snapshot = (await asyncio.to_thread(store.take, names)).name
    key = f"confirm:{snapshot}:{hashlib.sha256(task.answer.encode()).hexdigest()[:8]}"
    text = "\n\n".join([ending.answer, ending.receipt, say("confirm_result")])
    if not confirm(session.state, key, text, (say("option_confirm"), say("option_reject"))):
        return [Ended("not_done", ending.answer, say("not_confirmed"), ending.receipt)]
    word = ResultConfirmed(session.state.answered_by, snapshot, time.time())
    line = "✓ " + say("confirmed", by=word.by, when=prompt.now(word.at), snapshot=snapshot[:8])
    return [word, Ended("done", ending.answer, receipt=f"{line}\n{ending.receipt}")]
