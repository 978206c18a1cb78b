"""Asks the user. `ask` raises `Unanswered` until an answer is recorded; the step then runs again from its start."""

from athlete.journal.events import ALWAYS, NO, YES, Asked, QuestionKind
from athlete.journal.state import State

SHORTHAND = dict.fromkeys((YES, "y", "是"), YES) | dict.fromkeys((NO, "n", "否"), NO)


class Unanswered(Exception):
    """Raised to stop a step until this question has an answer."""

    def __init__(self, asked: Asked) -> None:
        self.asked = asked


def ask(state: State, asked: Asked) -> str:
    """Return the recorded answer to this very question, or raise Unanswered so that the task waits for it."""
    if asked.key not in state.task.answers:
        raise Unanswered(asked)
    return state.task.answers[asked.key]


def confirm(state: State, key: str, text: str, options: tuple[str, str], kind: QuestionKind = "confirmation") -> bool:
    """Ask a question of yes or no, and return whether the answer is yes."""
    return ask(state, Asked(key, text, options, kind)) == YES


def chosen(asked: Asked, text: str) -> str:
    """Return a typed answer, with an option's number turned into that option. For yes or no, anything else is empty."""
    typed = text.strip()
    for index, option in enumerate(asked.options):
        if option.casefold() == typed.casefold():
            return picked(asked, index)
    number = typed.rstrip(".。!！)）")
    if number.isdecimal() and len(number) < 3 and 0 < int(number) <= len(asked.options):
        return picked(asked, int(number) - 1)
    return SHORTHAND.get(number.casefold(), "") if asked.yes_or_no else typed


def picked(asked: Asked, index: int) -> str:
    """Return the answer that the option at this index stands for."""
    if not asked.yes_or_no:
        return asked.options[index]
    answers = (YES, ALWAYS, NO) if asked.kind == "approval" else (YES, NO)
    return answers[index]
