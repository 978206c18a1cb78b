"""A session's journal as a page tells it. It is read apart from the host, so looking changes nothing."""

import asyncio

from athlete.agent.session import PAGE
from athlete.host import rendering
from athlete.journal import events as e
from athlete.journal import fold, timeline
from athlete.journal.state import State
from athlete.store.store import Store


class SessionView:
    """A session's events and state, kept up to date for its page."""

    def __init__(self, session: str, erasures: int) -> None:
        """`erasures` is that of the session's row, so that a cache of views makes a new one after an erasure."""
        self.session, self.state = session, State()
        self.events: list[e.Event] = []
        self.times: list[float] = []
        self.shown: list[int] = []
        """The positions that the timeline shows."""
        self.works: list[timeline.Work] = []
        self.costs: list[tuple[int, float]] = []
        """The tokens and seconds of each reply, with the calls that it made."""
        self.turn = asyncio.Lock()
        """Held while a thread changes or reads the view."""

    async def catch_up(self, store: Store) -> None:
        """Read and fold the events that are new."""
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
                tokens, seconds = self.costs[-1]
                self.costs[-1] = tokens, seconds + event.seconds
        self.state, self.works = state, timeline.works(events)
        self.shown = [at for at in standing if not isinstance(events[at], rendering.Bookkeeping)]

    @property
    def deliverables(self) -> list[str]:
        """What was sent, and what the last task changed."""
        sent = {event.path: None for at in self.shown if isinstance(event := self.events[at], e.FileQueued)}
        return list(sent | self.state.task.changed)

    def entries(self, positions: list[int]) -> list[tuple[int, float, rendering.Entry]]:
        """Return how the timeline shows these events, each after its position and time."""
        return [(at, self.times[at], rendering.entry(self.events[at])) for at in positions]
