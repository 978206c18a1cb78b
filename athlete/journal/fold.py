"""Folds a journal into a state, leaving out what a rewind has taken back."""

from collections.abc import Iterator, Sequence

from athlete.journal import timeline
from athlete.journal.events import Event
from athlete.journal.state import State


def replay(journal: Sequence[Event], state: State, start: int = 0) -> Iterator[int]:
    """Apply the events from position `start` to a state, and yield the position of each once it is applied."""
    for position in timeline.standing(journal):
        if position >= start:
            state.apply(journal[position])
            yield position


def state_after(journal: Sequence[Event]) -> State:
    """Return the state after a whole journal."""
    state = State()
    for _ in replay(journal, state):
        pass
    return state
