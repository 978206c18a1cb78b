"""Erases a forgotten memory from a journal: its text, the sentences that repeat it, and the message it came from."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import msgspec
from msgspec import structs

from athlete.journal import events as e
from athlete.models.base import Call, decode_json
from athlete.store import terms

GONE = "[forgotten]"
SENTENCE = re.compile(r"[^\n。！？；]+?(?:[.!?](?=\s|$)|[。！？；]|(?=\n)|$)")
LONG_WORD = 4  # letters from which a single word is taken to be about the memory, in the task that kept it
CODE = re.compile(r"[0-9A-Za-z]*\d{7,}[0-9A-Za-z]*|[\w.+-]+@[\w-]+(?:\.[\w-]+)+", re.ASCII)
"""What gives a memory away by itself: the number of a card, a phone or a passport, or a mail address."""
DISTINCT = 3  # terms from which a sentence that has most of them is taken to repeat the memory
TEXT_FIELDS = {
    e.Received: ("text", "context"),
    e.Answered: ("text",),
    e.Asked: ("text",),
    e.Finished: ("text",),
    e.Paused: ("answer", "receipt"),
    e.Ended: ("answer", "receipt"),
    e.Undone: ("report",),
    e.Redone: ("report",),
    e.StepEnded: ("news",),
    e.MessageWritten: ("text",),
    e.FileQueued: ("caption",),
    e.CommandSucceeded: ("command",),
    e.JobStarted: ("command",),
    e.JobEnded: ("news", "passed"),
    e.PlanProposed: ("plan",),
    e.ClaimWithdrawn: ("reason",),
    e.FlowEnded: ("answer",),
    e.Rewound: ("report",),
}
"""The events that hold what was said, and their fields that do."""


class Eraser:
    """Finds one memory in texts and journals, and puts GONE in its place."""

    def __init__(self, memory: str) -> None:
        self.memory = memory
        self._terms = terms.sought(memory)
        # A memory of a word or two turns up in sentences that have nothing to do with it.
        end = r"(?![0-9A-Za-z])" if len(self._terms) >= DISTINCT else r"(?=[.!。！]?(?:\n|$))"
        self._codes = CODE.findall(memory)
        wordings = [re.escape(memory) + end, *(rf"{re.escape(code)}(?![0-9A-Za-z])" for code in self._codes)]
        self._exact = re.compile(rf"(?<![0-9A-Za-z])(?:{'|'.join(wordings)})")
        self.sources: set[str] = set()
        """The sentences that `find_sources` has found to be where the memory came from."""

    def find_sources(self, events: Sequence[e.Event]) -> None:
        """Note what the user had said when a task kept this memory, and how the task spoke of it."""
        for at in (at for at, event in enumerate(events) if event == e.Remembered(self.memory)):
            spoken = [n for n in range(at) if _user_words(events[n])]
            start = spoken[-1] if spoken else at
            end = next((n for n in range(at, len(events)) if isinstance(events[n], e.Ended)), len(events))
            asked = _sentences(_user_words(events[start]))
            answered = [each for event in events[start + 1 : end + 1] for each in _sentences(_model_words(event))]
            # If no sentence is like the memory, it was put in other words, or another language. Then all of it goes.
            found = any(map(self._has_most, asked))
            self.sources |= {each for each in (*asked, *answered) if not found or self._touches(each)}
            if not found and len(spoken) > 1:  # as after "Please remember that."
                before = (_user_words(event) or _model_words(event) for event in events[spoken[-2] : start])
                self.sources |= {each for words in before for each in _sentences(words) if self._touches(each)}

    def text(self, text: str, sources: Collection[str] = ()) -> str:
        """Return a text without the memory, and without these sentences."""
        text = self._exact.sub(GONE, text)
        for source in sorted(sources, key=len, reverse=True):
            text = text.replace(source, GONE)
        return SENTENCE.sub(self._blank, text) if self._has_most(text) else text

    def may_hold(self, stored: bytes) -> bool:
        """A quick test of whether a stored event could have anything to erase."""
        text = stored.decode()
        quoted = (msgspec.json.encode(each).decode()[1:-1] for each in (self.memory, *self._codes, *self.sources))
        return any(each in text for each in quoted) or self._has_most(text, whole_words=False)

    def journal(self, events: Sequence[e.Event], is_source: bool) -> dict[int, e.Event]:
        """Return what is to stand in the place of each event that has to change."""
        done = {event.call for event in events if isinstance(event, e.Finished)}
        erased = [self._event(event, self.sources if is_source else (), done) for event in events]
        if erased != list(events):  # a summary or the model's reasoning could repeat it in any words
            erased = list(map(_without_paraphrase, erased))
        return {at: new for at, (old, new) in enumerate(zip(events, erased, strict=True)) if new != old}

    def _event(self, event: e.Event, sources: Collection[str], done: Collection[str]) -> e.Event:
        match event:
            case e.Recalled(memories):
                return structs.replace(event, memories=tuple(each for each in memories if each != self.memory))
            case e.Remembered(self.memory) | e.Learned(self.memory):
                return type(event)(GONE)
            case e.Replied(reply):  # a call that has yet to run stays as it is
                calls = tuple(self._call(call, sources) if call.id in done else call for call in reply.calls)
                return structs.replace(
                    event, reply=structs.replace(reply, text=self.text(reply.text, sources), calls=calls)
                )
            case e.Planned(steps) | e.PlanApproved(steps):
                return structs.replace(event, steps=tuple(structs.replace(s, text=self.text(s.text)) for s in steps))
        sources = self.sources if isinstance(event, e.Finished) else sources  # a search may have quoted them
        fields = {name: self.text(getattr(event, name), sources) for name in TEXT_FIELDS.get(type(event), ())}
        return structs.replace(event, **fields)

    def _call(self, call: Call, sources: Collection[str]) -> Call:
        def erased(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: erased(each) for key, each in value.items()}
            if isinstance(value, list):
                return list(map(erased, value))
            return self.text(value, sources) if isinstance(value, str) else value

        try:
            arguments = decode_json(call.arguments)
        except ValueError:
            return structs.replace(call, arguments=self.text(call.arguments, sources))
        changed = erased(arguments)
        return call if changed == arguments else structs.replace(call, arguments=msgspec.json.encode(changed).decode())

    def _blank(self, sentence: re.Match[str]) -> str:
        indent = sentence[0][: len(sentence[0]) - len(sentence[0].lstrip())]
        return indent + GONE if self._repeats(sentence[0]) else sentence[0]

    def _repeats(self, sentence: str) -> bool:
        """Whether a sentence says what the memory does, and not just something else in some of its words."""
        own = terms.sought(sentence)
        share = sum(_weight(term) for term in own if term in self._terms) / max(1, sum(map(_weight, own)))
        return self._has_most(sentence) and share >= (1 / 5 if len(self._terms) >= DISTINCT else 1)

    def _has_most(self, text: str, whole_words: bool = True) -> bool:
        """Whether a text has most of the memory's terms, weighed by their length. One term alone says too little."""
        among = set(terms.sought(text)) if whole_words else terms.folded(text)
        shared = [term for term in self._terms if term in among]
        return len(shared) > 1 and 2 * sum(map(_weight, shared)) > sum(map(_weight, self._terms))

    def _touches(self, sentence: str) -> bool:
        """Whether a sentence has most of the memory's terms, a distinctive one, or the end of one of its numbers."""
        telling = (
            term for term in terms.sought(sentence) if len(term) >= LONG_WORD or not term.isascii() or term.isdigit()
        )
        ends_code = any(code.endswith(digits) for digits in re.findall(r"\d{4,}", sentence) for code in self._codes)
        return ends_code or self._has_most(sentence) or not set(self._terms).isdisjoint(telling)


def _weight(term: str) -> int:
    """Return how much a term counts: its length, and twice that for a number."""
    return len(term) * (2 if any(map(str.isdigit, term)) else 1)


def _sentences(text: str) -> list[str]:
    return [each for found in SENTENCE.findall(text) if len(each := found.strip()) >= LONG_WORD]


def _user_words(event: e.Event) -> str:
    """Return what the user said in an event, unless it was only a yes or a no."""
    if isinstance(event, e.Received | e.Answered) and event.text not in (e.YES, e.ALWAYS, e.NO):
        return event.text
    return ""


def _model_words(event: e.Event) -> str:
    return event.reply.text if isinstance(event, e.Replied) else ""


def _without_paraphrase(event: e.Event) -> e.Event:
    """Return an event without the summary or the reasoning that it holds."""
    if isinstance(event, e.Compacted):
        return e.ResultsShortened({})  # it changes nothing, so the history is summarised anew from what is left
    if isinstance(event, e.Replied):
        return structs.replace(event, reply=structs.replace(event.reply, replay={}))
    return event
