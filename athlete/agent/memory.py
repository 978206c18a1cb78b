"""Works out what a session's events add to its user's memory, and tells the user of it."""

from collections.abc import Iterator, Sequence

from msgspec import structs

from athlete.errors import BadRequest
from athlete.journal.events import Answered, Asked, Ended, Event, Learned, Paused, Received, Remembered
from athlete.journal.state import State
from athlete.settings.language import say
from athlete.settings.secrets import redact
from athlete.store.memory_index import Passage
from athlete.store.store import SessionRow
from athlete.text import visible

LONGEST = 500  # characters of one memory


def worded(text: str) -> str:
    """Return a memory as one line with nothing invisible in it, so that the user sees all that the model will."""
    line = redact(" ".join(visible(text).split()))
    if not 0 < len(line) <= LONGEST:
        raise BadRequest(say("memory_length", most=LONGEST, count=len(line)))
    return line


def passages(row: SessionRow, user: str, state: State, happened: Sequence[Event]) -> Iterator[Passage]:
    """Yield what these events add to the memory of this name. A worker's words are not the user's, and are left out."""
    if row.parent:
        return
    asked = state.question
    for event in happened:
        match event:
            case Remembered(text):
                yield Passage(user, "fact", text)
            case Learned(lesson):
                yield Passage(user, "lesson", lesson)
            case Received() if row.kind == "scheduled" and not state.history.messages:
                pass  # the same prompt at each firing would crowd out what the user wrote
            case Received(text=text, files=files):
                yield Passage(user, "request", " ".join([text, *files]).strip(), row.id)
            case Answered(text) if text and asked and not asked.yes_or_no:
                yield Passage(user, "request", f"You asked: {asked.text}\nThe user answered: {text}", row.id)
            case Ended(answer=answer) | Paused(answer=answer):
                yield Passage(user, "answer", answer, row.id)


def disclosed(state: State, happened: Sequence[Event]) -> Iterator[Event]:
    """Yield these events, where each that hands the turn to the user names all that the task has remembered."""
    kept = list(() if state.at_rest else state.task.remembered)
    for event in happened:
        if isinstance(event, Remembered | Learned):
            kept.append(event)
        elif kept and isinstance(event, Ended | Paused):
            event = structs.replace(event, receipt=f"{event.receipt}\n{_lines(kept)}".strip())
        elif kept and isinstance(event, Asked):  # it may never be answered, and then no receipt follows
            event = structs.replace(event, text=f"{_lines(kept)}\n\n{event.text}")
        yield event


def _lines(kept: Sequence[Remembered | Learned]) -> str:
    return "\n".join(
        say("memory_learned", text=each.lesson) if isinstance(each, Learned) else say("memory_kept", text=each.text)
        for each in dict.fromkeys(kept)
    )
