"""Everything that can happen in a session. These types are the stored format: add fields only with defaults."""

import time
from typing import Literal

import msgspec
from msgspec import Struct

from athlete.models.base import Reply, Usage


class Tagged(Struct, frozen=True, tag=True, omit_defaults=True):
    """Stored as JSON, with its class's name under `type`."""


class FileCheck(Tagged, frozen=True):
    path: str


class CommandCheck(Tagged, frozen=True):
    command: str


Check = FileCheck | CommandCheck


class Step(Struct, frozen=True):
    id: str
    text: str
    status: Literal["pending", "in_progress", "completed"] = "pending"


Kind = Literal["plan", "verification", "acceptance", "claim"]


class Finding(Struct, frozen=True, omit_defaults=True):
    """One thing that the gate looked at."""

    kind: Kind
    status: Literal["passed", "failed", "unchecked"]
    label: str
    """For the receipt, in the user's language."""
    evidence: str = ""
    """For the model: what was seen, and what to do about it."""


class Received(Tagged, frozen=True):
    """The user wrote. This starts a task, or steers the one under way."""

    text: str
    sent: str
    """The user's local time."""
    files: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    """Why an attachment is missing or cannot be read."""
    checks: tuple[Check, ...] = ()
    language: str = ""
    revives: bool = False
    """The last task is taken up again, with its plan and checks."""
    context: str = ""
    quiet: bool = False
    """It only brings files, and starts no task."""


class Replied(Tagged, frozen=True):
    reply: Reply
    seconds: float = 0


class Started(Tagged, frozen=True):
    """A call that must not run twice is about to run."""

    call: str
    at: float


class Finished(Tagged, frozen=True):
    call: str
    text: str
    error: bool = False
    changed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    seconds: float = 0
    images: tuple[str, ...] = ()


class Planned(Tagged, frozen=True):
    steps: tuple[Step, ...]


class SkillOpened(Tagged, frozen=True):
    name: str
    instructions: str = ""
    """Empty where they reach the model as a call's result."""


class Queued(Tagged, frozen=True):
    """A copy of a file is on its way to the user."""

    path: str
    digest: str
    copy: str
    caption: str = ""


class Withdrawn(Tagged, frozen=True):
    """The model names this file without claiming that it exists."""

    name: str
    reason: str


class Asked(Tagged, frozen=True):
    """The task waits for a person."""

    key: str
    """Names what is asked about, so that an answer counts for nothing else."""
    text: str
    options: tuple[str, ...] = ()
    yes_or_no: bool = False
    """The first option is yes, and the last is no."""
    at: float = msgspec.field(default_factory=time.time)


class Answered(Tagged, frozen=True):
    text: str
    """Empty if the user wrote something else, which only closes the question."""
    by: str


class JobStarted(Tagged, frozen=True):
    id: str
    command: str
    server: bool = False
    at: float = msgspec.field(default_factory=time.time)


class JobEnded(Tagged, frozen=True):
    id: str
    fate: str
    news: str = ""
    """What the model is told, unless it ended the job itself."""
    changed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()


class Paused(Tagged, frozen=True):
    """The model has had its say, and the task waits for its jobs."""

    answer: str
    receipt: str


class Overflowed(Tagged, frozen=True):
    """The server found the prompt too long, so this model's context is at most this."""

    model: str
    tokens: int


class Shrunk(Tagged, frozen=True):
    pointers: dict[str, str]
    """What stands in for each call's result from now on."""


class Compacted(Tagged, frozen=True):
    opening: str
    """Stands in for all messages but the last few."""
    kept: int
    usage: Usage
    seconds: float


class Crashed(Tagged, frozen=True):
    """The process that last ran this session died."""


class Judged(Tagged, frozen=True):
    findings: tuple[Finding, ...]


Status = Literal["done", "not_done", "stopped", "failed"]


class Ended(Tagged, frozen=True):
    status: Status
    answer: str = ""
    reason: str = ""
    receipt: str = ""
    misconfigured: bool = False
    at: float = msgspec.field(default_factory=time.time)


Event = (
    Received
    | Replied
    | Started
    | Finished
    | Planned
    | SkillOpened
    | Queued
    | Withdrawn
    | Asked
    | Answered
    | JobStarted
    | JobEnded
    | Paused
    | Overflowed
    | Shrunk
    | Compacted
    | Crashed
    | Judged
    | Ended
)

decode = msgspec.json.Decoder[Event](Event).decode
