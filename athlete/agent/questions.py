"""The question: a step that needs a person's word stops, and runs again once the word is in the journal."""

from athlete.agent.events import Asked
from athlete.agent.state import State


class Unanswered(Exception):
    def __init__(self, asked: Asked) -> None:
        self.asked = asked


def ask(state: State, asked: Asked) -> str:
    """The answer to this very question. Without one yet, the step ends here and the task waits."""
    if asked.key not in state.task.answers:
        raise Unanswered(asked)
    return state.task.answers[asked.key]


def chosen(asked: Asked, text: str) -> str:
    """A typed answer, with an option's number turned into that option."""
    typed = text.strip()
    for option in asked.options:
        if option.casefold() == typed.casefold():
            return option
    number = typed.rstrip(".。)）")
    if number.isdecimal() and len(number) < 3 and 0 < int(number) <= len(asked.options):
        return asked.options[int(number) - 1]
    return typed
