"""The question: a step that needs a person's word stops, and runs again once the word is in the journal."""

from athlete.journal.events import ALWAYS, NO, YES, Asked, QuestionKind
from athlete.journal.state import State

SHORTHAND = dict.fromkeys((YES, "y", "是"), YES) | dict.fromkeys((NO, "n", "否"), NO)


class Unanswered(Exception):
    def __init__(self, asked: Asked) -> None:
        self.asked = asked


def ask(state: State, asked: Asked) -> str:
    """The answer to this very question. Without one yet, the step ends here and the task waits."""
    if asked.key not in state.task.answers:
        raise Unanswered(asked)
    return state.task.answers[asked.key]


def confirm(state: State, key: str, text: str, options: tuple[str, str], kind: QuestionKind = "confirmation") -> bool:
    return ask(state, Asked(key, text, options, kind)) == YES


def chosen(asked: Asked, text: str) -> str:
    """A typed answer, with an option's number turned into that option. For yes or no, anything else is empty."""
    typed = text.strip()
    for index, option in enumerate(asked.options):
        if option.casefold() == typed.casefold():
            return picked(asked, index)
    number = typed.rstrip(".。!！)）")
    if number.isdecimal() and len(number) < 3 and 0 < int(number) <= len(asked.options):
        return picked(asked, int(number) - 1)
    return SHORTHAND.get(number.casefold(), "") if asked.yes_or_no else typed


def picked(asked: Asked, index: int) -> str:
    return (
        ((YES, ALWAYS, NO) if asked.kind == "approval" else (YES, NO))[index]
        if asked.yes_or_no
        else asked.options[index]
    )
