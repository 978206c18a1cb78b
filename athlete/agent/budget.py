"""The limits on what a task may spend. At each, the task asks whether to go on."""

from athlete.agent.questions import confirm
from athlete.agent.session import Session
from athlete.identity import policy
from athlete.identity.users import OWNER
from athlete.journal.events import NO, YES, Ended, QuestionKind
from athlete.settings.language import say, speaking
from athlete.store.store import SHARED

MOST_REPEATS = 4
MOST_PLEAS = 3  # times that the owner is asked about one guest at one limit
OWNERS_LANGUAGE = "language:owner"
"""The mark that holds the language which the owner last wrote in a chat."""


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
    most = session.services.settings.daily_tokens
    if not 0 < most <= (today := await spent_today(session)):
        return None
    level, reason = f"{session.daily_account()}:{today // most}", say("limit_daily", tokens=f"{today:,}")
    if policy.addressee_of(session.asker, raises_daily_limit=True) == session.asker:
        return _unless_confirmed(session, f"limit:{level}", "daily_limit", reason)
    if (word := await _owners_word(session, level, today)) == YES:
        return None
    return Ended("not_done", reason=f"{reason} {say('owner_refused' if word == NO else 'owner_undecided')}")


async def _owners_word(session: Session, level: str, today: int) -> str:
    """Return the owner's yes or no for a guest. It holds for all their tasks, up to the limit's next multiple.

    Only one task asks at a time, and only a few in all. For any other the result is empty.
    """
    store, key, own = session.services.store, f"limit:{level}", session.root.row
    if word := await store.mark(SHARED, level):
        return word
    asking = (await store.mark(SHARED, f"{level}:asking")).split()
    if key not in session.state.task.answers and not (session.lead and own.id in asking[-1:]):
        last = await store.session(asking[-1]) if asking else None
        if len(asking) >= MOST_PLEAS or (last and last.id != own.id and last.addressee == OWNER.id):
            return ""
        await store.set_marks(SHARED, {f"{level}:asking": " ".join([*asking, own.id])})
    with speaking(session.services.settings.language or await store.mark(SHARED, OWNERS_LANGUAGE)):
        reason = say("limit_of_guest", user=session.asker.id, tokens=f"{today:,}", task=own.title)
        word = NO if _unless_confirmed(session, key, "daily_limit", reason) else YES
    await store.set_marks(SHARED, {level: word})
    return word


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
