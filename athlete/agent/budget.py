"""The limits on what a task may spend. At each, the task asks whether to go on."""

from athlete.agent.questions import confirm
from athlete.agent.session import Session
from athlete.journal.events import Ended, QuestionKind
from athlete.settings.language import say

MOST_REPEATS = 4


async def refusal(session: Session) -> Ended | None:
    """The task's end, if it is at a limit and the user has said not to go on."""
    settings, state, reached = session.services.settings, session.state, dict[tuple[str, QuestionKind], str]()
    account, spent = session.daily_account(), session.spent()
    if settings.task_tokens and spent >= settings.task_tokens:
        reached[f"limit:task:{spent // settings.task_tokens}", "task_limit"] = say("limit_task", tokens=f"{spent:,}")
    if (
        0
        < settings.daily_tokens
        <= (today := int(await session.services.store.mark(session.row.channel, account) or 0))
    ):
        reached[f"limit:{account}:{today // settings.daily_tokens}", "daily_limit"] = say(
            "limit_daily", tokens=f"{today:,}"
        )
    repeating = f"repeating:{state.task.calls}"
    if max(state.task.repeats.values(), default=0) >= MOST_REPEATS or repeating in state.task.answers:
        reached[repeating, "confirmation"] = say(
            "limit_repeats", tool=", ".join({call.name: None for call in state.last.calls})
        )
    for (key, kind), reason in reached.items():
        if not confirm(state, key, f"{reason} {say('go_on')}", (say("option_go_on"), say("option_stop")), kind):
            return Ended("not_done", reason=reason)
    return None
