"""Decides what a session does next. `next_phase` is the whole state machine; docs/architecture.md draws it."""

from enum import Enum
from typing import NamedTuple

from athlete.journal import events as e
from athlete.journal.history import History
from athlete.journal.task import Task


class Due(Enum):
    """What a session has to do, or what it waits for."""

    THINK = "think"
    """Ask the model, or the step's executor."""
    ACT = "act"
    """Run the calls of the last reply."""
    JUDGE = "judge"
    """Have the gate check the answer."""
    CONCLUDE = "conclude"
    """End the task, or start its review."""
    WAIT_FOR_USER = "wait for the user"
    WAIT_FOR_WORK = "wait for work"
    """Wait for a background job or a worker."""
    NOTHING = "nothing"
    """There is no task under way."""


ANSWERED = (Due.JUDGE, Due.CONCLUDE)
"""The phases in which the model has given an answer that the user has not seen yet."""


class News(NamedTuple):
    """What the model is told of a job or a worker."""

    text: str
    urgent: bool
    """The model has something to decide, so it is called even while it waits."""


def next_phase(
    phase: Due, event: e.Event, news: News | None, task: Task, history: History, *, planning: bool, just_planned: bool
) -> Due:
    """Return the phase after an event. `task` and `history` have taken the event in already.

    A phase is what is due once no question is open and no call is pending; see `due_now`.
    """
    match event:
        case e.Received(quiet=True) if phase is Due.NOTHING:  # files alone start no task
            return phase
        case e.Received(revives=True, text="") if task.flow:
            return Due.WAIT_FOR_WORK
        case e.Received():
            return Due.THINK
        case e.Replied(reply):
            return Due.THINK if reply.calls else Due.JUDGE
        case e.CallRequested():
            return Due.THINK
        case e.StepAnswered():
            return Due.JUDGE
        case e.Finished(error=False) if just_planned and not history.pending and not planning:
            # If workers have all of the new plan, a model call would only say "I am waiting".
            return Due.WAIT_FOR_WORK if task.plan.lead_must_wait else phase
        case e.PlanApproved():
            return Due.WAIT_FOR_WORK if task.plan.lead_must_wait else Due.THINK
        case e.Paused() | e.FlowStarted() | e.StepAdded(e.Step(action=e.Action(reviews=True))):
            return Due.WAIT_FOR_WORK
        case e.FlowEnded() if phase is Due.WAIT_FOR_WORK:
            return Due.JUDGE
        case e.Reviewed():
            return Due.THINK if history.awaits_reply else Due.JUDGE
        case e.Judged():
            return Due.THINK if task.tries_again else Due.CONCLUDE
        case e.Ended() | e.Rewound():
            return Due.NOTHING
        case _ if news and news.text and phase in ANSWERED and not planning:  # the answer is out of date
            return Due.THINK
        case _ if news and phase is Due.WAIT_FOR_WORK:
            has_own_work = history.awaits_reply and not task.plan.lead_must_wait
            return Due.THINK if news.urgent or has_own_work else phase
        case _:
            return phase


def due_now(phase: Due, question: e.Asked | None, task: Task, history: History) -> Due:
    """Return what is due: an open question comes first, then pending calls, then the phase."""
    if question:
        return Due.WAIT_FOR_USER
    if not history.pending:
        return phase
    is_delegated = any(step.call in history.pending for step in task.plan)
    return Due.WAIT_FOR_WORK if is_delegated else Due.ACT
