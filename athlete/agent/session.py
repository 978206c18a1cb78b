"""A session: its journal, the state folded from it, and the parts that it works with."""

import asyncio
import functools
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec

from athlete.agent import memory
from athlete.agent.jobs import Jobs
from athlete.agent.registry import Context, Registry, TaskContext, Tool, Transcriber
from athlete.agent.skills import Skill
from athlete.errors import Declined
from athlete.identity import policy
from athlete.identity.users import User
from athlete.journal import events, fold, timeline
from athlete.journal.events import (
    Action,
    Answered,
    Asked,
    CallRequested,
    Check,
    Compacted,
    Ended,
    Event,
    JobEnded,
    JobStarted,
    Received,
    Replied,
    Rewound,
    StepAnswered,
    TreeClosed,
)
from athlete.journal.state import State
from athlete.models.base import Model
from athlete.net.addresses import Reach
from athlete.settings.language import say
from athlete.settings.schema import Settings
from athlete.settings.secrets import redact
from athlete.store.store import Intake, Mail, SessionRow, Store
from athlete.workspace import worktrees
from athlete.workspace.paths import Workspace

PAGE = 1000  # events folded between two turns of the event loop

Opener = Callable[[Context, Path], Awaitable[str]]
"""Opens a file as its type, or raises ToolError. Returns what it could not check, if anything."""


class Inspectors(Protocol):
    """Looks into files and addresses for the gate. Each method raises ToolError with its evidence if a check fails."""

    @property
    def openers(self) -> Mapping[str, Opener]:
        """By file suffix."""

    @property
    def code(self) -> Collection[str]:
        """The suffixes of programs."""

    @property
    def parsed(self) -> Collection[str]:
        """The suffixes that `syntax` knows."""

    async def syntax(self, files: Sequence[Path]) -> list[str | None]:
        """Return each file's first error: empty if there is none, and None if it could not be judged."""

    async def content(self, real: Path, check: Check) -> str:
        """Check what a file holds. Returns what could not be checked, if anything."""

    async def address(self, ctx: Context, check: Check) -> str:
        """Check what an address or a page answers. Returns what could not be checked, if anything."""


@dataclass(frozen=True)
class Services:
    """What all sessions of a process share."""

    settings: Settings
    store: Store
    model: Model
    registry: Registry
    skills: Mapping[str, Skill]
    inspectors: Inspectors
    workers: Collection[str]
    """The names that a step can be given to."""
    transcriber: Transcriber

    def without_sources(self) -> "Services":
        """Return these services without the MCP servers, which act with the owner's accounts, outside the sandbox."""
        skills = {name: skill for name, skill in self.skills.items() if name not in self.registry.sources}
        registry = Registry(self.registry.fixed.values(), read_only=self.registry.read_only)
        return replace(self, skills=skills, registry=registry)


class Recipient(NamedTuple):
    """What a session has to know of the place that its answers go to."""

    in_chat: bool = False
    """The user cannot open the workspace, so files have to be sent."""
    largest_file: int = 0
    reply_window: int = 0
    """For how many seconds after the user's last message anything can be sent, if that is limited."""


class SessionHost(Protocol):
    """What a session needs of whoever runs it: the host, or for a worker its team."""

    def mail_for(self, session: "Session", event: Event) -> list[Mail]:
        """Return the outbox rows that commit together with an event."""

    def on_mail(self, session: "Session", chat: str) -> None:
        """Called when mail has been queued for a chat."""

    def on_events(self, session: "Session", start: int, events: Sequence[Event], *, recorded_here: bool) -> None:
        """Called when the state has taken in the events from position `start`."""

    def streaming(self, session: "Session") -> AbstractContextManager[None]:
        """Held while the model's reply streams into the session's `draft`."""

    async def runs_elsewhere(self, session: "Session") -> bool:
        """Return whether another process of a cluster runs the session, or one of its workers."""

    async def on_job_end(self, row: SessionRow, ended: JobEnded) -> None:
        """Put a background job's end into the session's inbox, and wake it."""

    async def dismiss(self, lead: "Session") -> list[Event]:
        """Stop a session's workers, and return the events that say so."""


class Executor(ABC):
    """Does a step in the place of a model. The loop asks it for each move."""

    @abstractmethod
    async def next_event(self, state: State) -> CallRequested | StepAnswered | Ended:
        """Return the next move. It may also raise Unanswered, to ask the user."""

    async def aclose(self) -> None:  # noqa: B027
        """Clean up when its session is put away."""


@dataclass(frozen=True, kw_only=True)
class SessionContext(Context):
    """The context of the few tools of the core that use the store or the chat, such as `schedule`."""

    session: "Session"


class Session:
    """One conversation's journal and its state. `record` is the only way to change either."""

    def __init__(
        self,
        row: SessionRow,
        services: Services,
        workspace: Workspace,
        host: SessionHost,
        recipient: Recipient,
        *,
        lead: "Session | None" = None,
        action: Action | None = None,
        executor: Executor | None = None,
    ) -> None:
        """A worker has a `lead`. If the program made its step, `action` says how that is done."""
        self.row = row
        self.services = services
        self.workspace = workspace
        self.host = host
        self.recipient = recipient
        self.lead = lead
        self.action = action
        self.executor = executor
        self.rights: policy.Rights = lead.rights if lead else policy.rights_of(row)
        self.children: dict[str, Session] = {}
        self.state = State()
        self.position = 0
        """How many events the state has taken in."""
        self.asked_at = 0
        """The position of its latest question."""
        self.draft: list[str] = []
        """The model's reply, as far as it has streamed in."""
        # The jobs get the row and not the session, so that there is no cycle, and a session is freed at once.
        report = functools.partial(host.on_job_end, row)
        self.jobs = Jobs(workspace, self.rights, lead.root.row.id if lead else row.id, report)
        self.notified = asyncio.Event()
        """Set when there may be something new to do."""
        self._erasures = row.erasures
        self._turn = asyncio.Lock()

    @property
    def has_model(self) -> bool:
        """Whether a model makes its moves, and not an executor or a workflow."""
        return not self.executor and (not self.action or self.action.calls_model)

    def context(self, tool: Tool | None = None, call: str = "") -> Context:
        """Return what a tool gets of this session, which is no more than it asks for. Without a tool, a check's."""
        services = self.services
        kind = tool.context_type if tool else Context
        more: dict[str, Any] = {}
        if kind is SessionContext:
            more = {"session": self}
        elif kind is TaskContext:
            more = {
                "state": self.state,
                "lead": self.lead.state if self.lead else None,
                "depth": len(self.leads()),
                "jobs": self.jobs,
                "skills": services.skills,
                "sources": services.registry.sources,
                "workers": services.workers,
                "search": functools.partial(services.store.search, self.rights.memory),
            }
        return kind(
            workspace=self.workspace,
            call=call,
            settings=services.settings.without_keys(tool.keys if tool else ()),
            reach=Reach(services.settings.allow_hosts, self.jobs.serves),
            transcriber=services.transcriber,
            **more,
        )

    def leads(self) -> list["Session"]:
        """Return its lead, and that one's, up to the session that has the user."""
        return [self.lead, *self.lead.leads()] if self.lead else []

    @property
    def root(self) -> "Session":
        """The session that has the user: this one, or the lead at the top."""
        return self.lead.root if self.lead else self

    def spent(self) -> int:
        """Return the uncached tokens of the whole task: the lead's, and those of its workers."""
        family = [self.root]
        for each in family:
            runs = each.state.task.plan.runs.values()
            family += [each.children[run.session] for run in runs if run.session in each.children]
        return sum(each.state.task.usage.uncached for each in family)

    def awaited_jobs(self) -> list[JobStarted]:
        """Return the running jobs that the task has to wait for, which are all but the servers."""
        return [job for job in self.state.live_jobs if not job.server and job.id not in self.jobs.servers]

    @property
    def asker(self) -> User:
        """The user who gave the present task."""
        return User(self.root.state.task.asker or self.root.row.user)

    def daily_account(self) -> str:
        """Return the mark that adds up what the task's user has spent today."""
        return policy.budget_of(self.asker, str(date.today()))

    async def catch_up(self) -> None:
        """Fold whatever the journal holds that the state does not."""
        async with self._turn:
            self.row = await self.services.store.session(self.row.id) or self.row
            if (erasures := self.row.erasures) != self._erasures:
                self.state = await asyncio.to_thread(fold.state_after, await self.journal())
                self._erasures = erasures
            while page := await self.services.store.events(self.row.id, self.position, PAGE):
                await self._fold([events.decode(stored) for _, stored in page])

    async def journal(self) -> list[Event]:
        """Return every event up to the state's position."""
        found: list[Event] = []
        while len(found) < self.position:
            page = await self.services.store.events(self.row.id, len(found), min(PAGE, self.position - len(found)))
            if not page:  # it has been deleted meanwhile
                raise Declined(say("no_such_session", session=self.row.id))
            found += (events.decode(stored) for _, stored in page)
        return found

    async def _fold(self, happened: Sequence[Event], *, recorded_here: bool = False) -> None:
        start = self.position
        self.position += len(happened)
        asked = [at for at, event in enumerate(happened, start) if isinstance(event, Asked)]
        self.asked_at = max(asked, default=self.asked_at)
        if any(isinstance(event, Rewound) for event in happened):
            self.state = await asyncio.to_thread(fold.state_after, await self.journal())
        else:
            for event in happened:
                self.state.apply(event)
        self.host.on_events(self, start, happened, recorded_here=recorded_here)

    async def record(
        self, *happened: Event, taken: Sequence[int] = (), mail: Sequence[bytes] = (), onward: Intake | None = None
    ) -> None:
        """Append events, take rows out of the inbox and queue mail, as one. Cancelling does not cut it short."""
        appending = asyncio.create_task(self._append(happened, taken, mail, onward))
        appending.add_done_callback(lambda done: done.cancelled() or done.exception())  # or asyncio would log it
        await asyncio.shield(appending)

    async def settled(self) -> None:
        """Wait for a recording whose step was cancelled."""
        async with self._turn:
            pass

    async def _append(
        self, happened: Sequence[Event], taken: Sequence[int], replies: Sequence[bytes], onward: Intake | None
    ) -> None:
        happened = list(map(self._addressed, memory.disclosed(self.state, happened)))
        stored = [redact(msgspec.json.encode(event).decode()).encode() for event in happened]
        happened = [events.decode(each) for each in stored]
        spent = sum(map(_tokens_of, happened))
        replies = () if self.lead else replies
        async with self._turn:
            row = _indexed(self.row, happened)
            mail = [each for event in happened for each in self.host.mail_for(self, event)]
            await self.services.store.append(
                row,
                self.position,
                stored,
                taken,
                replies,
                counts={self.daily_account(): spent} if spent else {},
                onward=onward,
                recallable=list(memory.passages(row, self.rights.memory, self.state, happened)),
                changing=timeline.changing(happened, self.position),
                mail=mail,
            )
            self.row = row
            await self._fold(happened, recorded_here=True)
            chats = {each.chat for each in mail}
            if replies:
                chats.add(row.chat)
            for chat in chats:
                self.host.on_mail(self, chat)
            for event in happened:  # not before the record, or a crash would leave a step without its worktree
                if isinstance(event, TreeClosed) and not event.kept:
                    await asyncio.to_thread(worktrees.remove, self.workspace, event.name)

    def _addressed(self, event: Event) -> Event:
        if not isinstance(event, Asked):
            return event
        addressee = policy.addressee_of(self.asker, raises_daily_limit=event.kind == "daily_limit")
        return msgspec.structs.replace(event, addressee=addressee.id)


SessionOpener = Callable[[SessionRow], Session]
"""Returns the object that a process has for a session."""


def _tokens_of(event: Event) -> int:
    """Return the uncached tokens that an event has cost."""
    if isinstance(event, Replied):
        return event.reply.usage.uncached
    return event.usage.uncached if isinstance(event, Compacted) else 0


def _indexed(row: SessionRow, happened: Sequence[Event]) -> SessionRow:
    """Return the session's row as it will be after these events."""
    title, status, addressee = row.title, row.status, row.addressee
    for event in happened:
        if isinstance(event, Received):
            title = title or " ".join((event.text or ", ".join(event.files))[:200].split())[:80]
            if not event.quiet and status != "waiting":
                status = "working"
        elif isinstance(event, Asked):
            status, addressee = "waiting", event.addressee
        elif isinstance(event, Answered):
            status = "working"
        elif isinstance(event, Ended | Rewound):
            status = event.status
    addressee = addressee if status == "waiting" else ""
    return msgspec.structs.replace(row, title=title, status=status, addressee=addressee, updated=time.time())
