"""The limits on what a task may spend. At each, the task asks whether to go on."""

from athlete.agent.questions import confirm
from athlete.agent.session import Session
from athlete.journal.events import NO, YES, Ended, QuestionKind
from athlete.settings.language import say
from athlete.store.store import SHARED

MOST_REPEATS = 4


async def refusal(session: Session) -> Ended | None:
    """Return the task's end, if it is at a limit and was told not to go on. Raises Unanswered until that is known."""
    return _at_task_limit(session) or await _at_daily_limit(session) or _at_repeats(session)


async def spent_today(session: Session) -> int:
    """Return the uncached tokens that the task's user has spent today."""
    return int(await session.services.store.mark(SHARED, session.daily_account()) or 0)


def _at_task_limit(session: Session) -> Ended | None:
    most, spent = session.services.settings.task_tokens, session.spent()
    if not 0 < most <= spent:
        return None
    return _unless_confirmed(
        session, f"limit:task:{spent // most}", "task_limit", say("limit_task", tokens=f"{spent:,}")
    )


async def _at_daily_limit(session: Session) -> Ended | None:
    """Ask the owner whether to go on past the daily limit.

    The owner's word on a guest holds until the next multiple of the limit, so no guest can ask again and again.
    """
    store, most = session.services.store, session.services.settings.daily_tokens
    if not 0 < most <= (today := await spent_today(session)):
        return None
    level = f"{session.daily_account()}:{today // most}"
    reason = say("limit_daily", tokens=f"{today:,}")
    if session.asker.role == "owner":
        return _unless_confirmed(session, f"limit:{level}", "daily_limit", reason)
    if not (word := await store.mark(SHARED, level)):
        word = NO if _unless_confirmed(session, f"limit:{level}", "daily_limit", reason) else YES
        await store.set_marks(SHARED, {level: word})
    return None if word == YES else Ended("not_done", reason=f"{reason} {say('owner_refused')}")


def _at_repeats(session: Session) -> Ended | None:
    task, key = session.state.task, f"repeating:{session.state.task.calls}"
    if max(task.repeats.values(), default=0) < MOST_REPEATS and key not in task.answers:
        return None
    tools = ", ".join(dict.fromkeys(call.name for call in session.state.last.calls))
    return _unless_confirmed(session, key, "confirmation", say("limit_repeats", tool=tools))


def _unless_confirmed(session: Session, key: str, kind: QuestionKind, reason: str) -> Ended | None:
    options = say("option_go_on"), say("option_stop")
    goes_on = confirm(session.state, key, f"{reason} {say('go_on')}", options, kind)
    return None if goes_on else Ended("not_done", reason=reason)
