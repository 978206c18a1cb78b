"""A session's journal as a page tells it. It is read apart from the host, so looking changes nothing."""

import asyncio
from typing import NamedTuple

from athlete.agent.prompt import describe
from athlete.agent.session import PAGE
from athlete.host.commands import views
from athlete.journal import events as e
from athlete.journal import fold, timeline
from athlete.journal.state import State
from athlete.settings.language import say
from athlete.store.store import Store

TOLD = {
    *(e.Received, e.Replied, e.Finished, e.StepStarted, e.StepEnded, e.StepSkipped, e.Reviewed, e.Judged, e.Asked),
    *(e.Answered, e.Ended, e.Checkpoint, e.Undone, e.Rewound, e.JobStarted, e.JobEnded, e.FileQueued, e.Paused),
    *(e.FlowEnded, e.Redone),
}


class Entry(NamedTuple):
    position: int
    at: float
    kind: str
    words: str = ""
    """Plain text."""
    markdown: str = ""
    folds: tuple[tuple[str, str], ...] = ()
    """Each a line, and the text that it opens to."""
    worker: str = ""


class SessionView:
    def __init__(self, session: str, erasures: int) -> None:
        """`erasures` is that of the session's row, so that a cache of stories makes a new one after an erasure."""
        self.session, self.state = session, State()
        self.events: list[e.Event] = []
        self.times: list[float] = []
        self.told: list[int] = []
        """The positions that the timeline shows."""
        self.works: list[timeline.Work] = []
        self.costs: list[tuple[int, float]] = []
        """The tokens and seconds of each reply, with the calls that it made."""
        self.turn = asyncio.Lock()
        """Held while a thread changes or reads the story."""

    async def catch_up(self, store: Store) -> None:
        async with self.turn:
            known = len(self.events)
            while page := await store.events(self.session, len(self.events), PAGE):
                self.events += (e.decode(stored) for _, stored in page)
                self.times += (at for at, _ in page)
            if len(self.events) > known:
                await asyncio.to_thread(self._fold, known)

    def _fold(self, known: int) -> None:
        events, state, standing = self.events, self.state, timeline.standing(self.events)
        if any(type(event) is e.Rewound for event in events[known:]):
            state, known, self.costs = State(), 0, []
        for event in (events[at] for at in fold.replay(events, state, known)):
            if isinstance(event, e.Replied):
                self.costs.append((event.reply.usage.input + event.reply.usage.output, event.seconds))
            elif isinstance(event, e.StepEnded) and event.usage.input:
                self.costs.append((event.usage.input + event.usage.output, 0))
            elif isinstance(event, e.Finished) and self.costs:
                self.costs[-1] = self.costs[-1][0], self.costs[-1][1] + event.seconds
        self.state, self.works = state, timeline.works(events)
        self.told = [at for at in standing if type(events[at]) in TOLD]

    @property
    def deliverables(self) -> list[str]:
        """What was sent, and what the last task changed."""
        sent = {event.path: None for at in self.told if isinstance(event := self.events[at], e.FileQueued)}
        return list(sent | self.state.task.changed)

    def entry(self, position: int) -> Entry:
        event, place = self.events[position], (position, self.times[position])
        match event:
            case e.Received(text=text, files=files, problems=problems):
                return Entry(*place, "user", "\n".join([text, *(f"+ {file}" for file in files), *problems]).strip())
            case e.Answered(text):
                return Entry(*place, "user", text or "…")
            case e.Replied(reply):
                calls = tuple((describe(call), call.arguments) for call in reply.calls)
                return Entry(*place, "model", markdown=reply.text, folds=calls)
            case e.Finished(text=text, error=error, notices=notices):
                folds = ((views.line(event), text),)
                return Entry(*place, "failed" if error else "result", "\n".join(notices), folds=folds)
            case e.FlowEnded(answer=text):
                return Entry(*place, "model", markdown=text)
            case e.Asked(text=text):
                return Entry(*place, "waiting", markdown=text)
            case e.Judged(findings):
                setbacks = tuple((f"✗ {each.label}", each.evidence) for each in findings if each.status == "failed")
                return Entry(*place, "failed", folds=setbacks)  # the receipt tells the rest
            case e.Ended(status, reason=reason, receipt=receipt):
                return Entry(*place, status, "\n".join(filter(None, (say(f"status_{status}"), reason, receipt))))
            case e.StepStarted(step, worker, session):
                return Entry(*place, "note", f"▶ {step}: {worker}", worker=session)
            case (
                e.JobStarted(command=words) | e.Paused(receipt=words) | e.Undone(report=words) | e.Redone(report=words)
            ):
                return Entry(*place, "note", words)
            case e.FileQueued(path, caption=caption):
                return Entry(*place, "note", f"→ {path} {caption}")
            case _:
                return Entry(*place, "note", views.line(event))
