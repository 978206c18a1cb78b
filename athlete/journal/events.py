"""Everything that can happen in a session. These types are the stored format: add fields only with defaults."""

import secrets
import time
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct

from athlete.journal.workflow import Flow
from athlete.models.base import Call, Json, Reply, Usage
from athlete.workspace.snapshots import Edit


class Tagged(Struct, frozen=True, tag_field="type", omit_defaults=True, gc=False):
    """A value that is stored as JSON, with its `tag` under `type`. A class can be renamed, but its tag never changes.

    No event is part of a cycle, and to walk a long journal the collector would hold the event loop.
    """


CheckKind = Literal["command", "ran", "file", "sent", "url", "page"]
CHECK_KINDS: tuple[CheckKind, ...] = get_args(CheckKind)


class Check(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """Something that must hold for a task to be done. The field that is named after its kind says what."""

    command: str = ""
    ran: str = ""
    """A command of the model's with this text has passed since the last change."""
    file: str = ""
    sent: str = ""
    url: str = ""
    page: str = ""
    contains: tuple[str, ...] = ()
    format: str = ""
    min_items: int = 0
    fields: tuple[str, ...] = ()
    status: int = 0

    def __post_init__(self) -> None:
        if sum(bool(getattr(self, kind).strip()) for kind in CHECK_KINDS) != 1:
            raise ValueError("a check needs exactly one of command, file, sent, url and page")

    @property
    def kind(self) -> CheckKind:
        """Which of the six kinds of check it is."""
        return next(kind for kind in CHECK_KINDS if getattr(self, kind).strip())


LEAD, ANYONE = "lead", "teammate"


class FlowStarted(Tagged, frozen=True, tag="FlowStarted"):
    """A workflow was started with these inputs."""

    flow: Flow
    inputs: Json


class Action(Struct, frozen=True, omit_defaults=True):
    """How a step is done that the program made, for a workflow or a review."""

    kind: Literal["agent", "prompt", "call", "script", "function", "ask", "flow"]
    tool: str = ""
    arguments: Json = {}
    schema: Json = {}
    model: str = ""
    writes: tuple[str, ...] | None = None
    flow: FlowStarted | None = None
    reviews: bool = False

    @property
    def calls_model(self) -> bool:
        return self.kind in ("agent", "prompt")

    @property
    def in_place(self) -> bool:
        """Whether it runs in the lead's own workspace. Only an agent that may write gets a worktree."""
        return self.kind != "agent" or self.writes == ()


class Item(Struct, frozen=True, omit_defaults=True):
    """A step as the model writes it."""

    id: str
    text: str
    status: Literal["pending", "in_progress", "completed"] = "pending"
    needs: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    checks: tuple[Check | str, ...] = ()
    worker: str = LEAD
    weight: int = 1


class Step(Item, frozen=True):
    """A step of a plan, with what the program knows of it beyond what the model wrote."""

    named: bool = False
    """Its worker is a teammate that keeps its context."""
    added: bool = False
    """A tool or the scheduler added it, so the model need not repeat it."""
    call: str = ""
    """The call whose result is this step's report."""
    action: Action | None = None

    @property
    def all_checks(self) -> list[Check]:
        """Its checks, with each bare text taken as a command."""
        return [Check(command=each) if isinstance(each, str) else each for each in self.checks if each]

    @property
    def lead_checks(self) -> list[Check]:
        """The checks that the lead runs. What a worker ran cannot be seen from the lead's session."""
        return [check for check in self.all_checks if self.worker == LEAD or not (check.ran or self.action)]


Kind = Literal["plan", "verification", "acceptance", "claim"]


class Finding(Struct, frozen=True, omit_defaults=True):
    """One thing that the gate looked at."""

    kind: Kind
    status: Literal["passed", "failed", "unchecked"]
    label: str
    """For the receipt, in the user's language."""
    evidence: str = ""
    """For the model: what was seen, and what to do about it."""
    asks_for_check: bool = False
    """It asks the model to name a check for its code, which is asked only once."""


Rigor = Literal["simple", "standard", "complex"]


class Received(Tagged, frozen=True, tag="Received"):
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
    plans: bool = False
    """Nothing may be written until a plan is approved."""
    commits: bool = False
    """Each merged step becomes a commit in the user's repository."""
    rigor: Rigor = "simple"
    patience: int = 3
    """Rounds that the model gets, after a failed verdict, to fail less."""
    quiet: bool = False
    """It only brings files, and starts no task."""
    sender: str = ""
    """The user who wrote it. Empty in a worker's session, whose lead does."""
    account: str = ""
    """That user's id on the channel."""
    message_id: str = ""
    """The channel's id for the message, which an answer in a group replies to."""


class Replied(Tagged, frozen=True, tag="Replied"):
    """The model replied, with words, tool calls or both."""

    reply: Reply
    seconds: float = 0


class CallRequested(Tagged, frozen=True, tag="CallRequested"):
    """A step's executor asks for a call, as a model's reply would."""

    call: Call

    @classmethod
    def of(cls, tool: str, arguments: Json) -> "CallRequested":
        """Return a request to call this tool, under a new id."""
        return cls(Call(secrets.token_hex(5), tool, msgspec.json.encode(arguments).decode()))


class StepAnswered(Tagged, frozen=True, tag="StepAnswered"):
    """A step's executor gives the step's answer, which the gate then checks."""

    text: str


class Started(Tagged, frozen=True, tag="Started"):
    """A call that must not run twice is about to run."""

    call: str
    at: float
    snapshot: str = ""
    unwatched: bool = False
    """It can change what no snapshot shows: it acts on the world, or runs outside the sandbox."""


class Finished(Tagged, frozen=True, tag="Finished"):
    """A call ended, with this result and these changes to files."""

    call: str
    text: str
    error: bool = False
    edits: tuple[Edit, ...] = ()
    seconds: float = 0
    images: tuple[str, ...] = ()
    exit_status: int | None = None
    """That of its command, if it ran one. Negative if the command was killed."""
    notices: tuple[str, ...] = ()
    """What the user is told at once, such as that a file was put back."""
    interrupted: bool = False
    """A crash or a stop cut it short, so its outcome is unknown."""

    @property
    def failed(self) -> bool:
        """Whether the tool raised an error, or its command did not end with status 0."""
        return self.error or bool(self.exit_status)


class CommandSucceeded(Tagged, frozen=True, tag="Passed"):
    """A command of the model's ended with status 0."""

    command: str


class CheckEditedFiles(Tagged, frozen=True, tag="Checked"):
    """A check's command changed files."""

    edits: tuple[Edit, ...]
    models_own: bool
    notices: tuple[str, ...] = ()


class Planned(Tagged, frozen=True, tag="Planned"):
    """The model wrote or rewrote the plan."""

    steps: tuple[Step, ...]


class PlanApproved(Tagged, frozen=True, tag="Approved"):
    """The plan was approved with these steps, and is now the blueprint."""

    steps: tuple[Step, ...]


class StepAdded(Tagged, frozen=True, tag="StepAdded"):
    """The program added a step to the plan, such as for a helper, a review or a workflow."""

    step: Step


class StepStarted(Tagged, frozen=True, tag="StepStarted"):
    """A worker began a step in a session of its own, and in a worktree if `tree` names one."""

    step: str
    worker: str
    session: str
    tree: str


Outcome = Literal["merged", "completed", "failed", "pending", "stopped"]


class StepEnded(Tagged, frozen=True, tag="StepEnded"):
    """A step's worker ended, or the lead ran the step's checks. `standing` says how the step stands now."""

    step: str
    standing: Outcome
    news: str = ""
    edits: tuple[Edit, ...] = ()
    usage: Usage = Usage()
    urgent: bool = False
    """The lead has something to decide."""
    output: Any = None
    problem: str = ""
    sequel: Step | None = None
    """A new step, which those that needed this one now need too."""
    notices: tuple[str, ...] = ()


class StepSkipped(Tagged, frozen=True, tag="Passing"):
    """A workflow passes over a step: its condition is false, or there is a problem with it."""

    step: str
    problem: str = ""


class Looped(Tagged, frozen=True, tag="Looped"):
    """A workflow decided, after a step, whether to go round one of its loops again."""

    step: str
    loop: int | None
    """Which of its loops goes round again, if any."""
    edits: tuple[Edit, ...] = ()


class FlowChanged(Tagged, frozen=True, tag="FlowChanged"):
    """A workflow's file was edited, and the run goes on with the new version."""

    flow: Flow


class FlowEnded(Tagged, frozen=True, tag="FlowEnded"):
    """A workflow ran to its end, with these outputs."""

    outputs: Json
    answer: str


class Reviewed(Tagged, frozen=True, tag="Reviewed"):
    """A reviewer with a fresh context looked at the work, and had these findings."""

    findings: tuple[str, ...]


class ResultConfirmed(Tagged, frozen=True, tag="Confirmed"):
    """A person confirmed the result, for the files as this snapshot has them."""

    by: str
    snapshot: str
    at: float


class TreeMade(Tagged, frozen=True, tag="TreeMade"):
    """A worktree was made from the snapshot `base`."""

    name: str
    base: str


class Merging(Tagged, frozen=True, tag="Merging"):
    """A worktree is about to be merged. The snapshot has the files as they were before."""

    tree: str
    snapshot: str


class TreeClosed(Tagged, frozen=True, tag="TreeClosed"):
    """A worktree was merged or given up. Unless it is `kept`, its folder is removed."""

    name: str
    kept: bool = False
    conflicts: tuple[str, ...] = ()


class TeammateAdded(Tagged, frozen=True, tag="Hired"):
    """The lead added a named teammate, which keeps one session across its steps."""

    name: str
    role: str
    session: str
    model: str = ""
    proposes: bool = False


class TeammateRemoved(Tagged, frozen=True, tag="Dismissed"):
    """The lead shut a teammate down."""

    name: str


class MessageWritten(Tagged, frozen=True, tag="Messaged"):
    """The lead or a worker wrote a message to another of the team."""

    to: str
    text: str
    approves: bool = False
    sender: str = LEAD
    source: str = ""
    """The session from whose journal it was copied."""


class MessageRelayed(Tagged, frozen=True, tag="Relayed"):
    """The oldest waiting message within the team was passed on."""


class PlanProposed(Tagged, frozen=True, tag="Proposed"):
    """A teammate waits for the lead to approve its plan."""

    worker: str
    plan: str
    at: float


class SkillOpened(Tagged, frozen=True, tag="SkillOpened"):
    """A skill was opened, so the model has its instructions and tools from now on."""

    name: str
    instructions: str = ""
    """Empty where they reach the model as a call's result."""


class InstructionsRead(Tagged, frozen=True, tag="Guided"):
    """An AGENTS.md was read. Without a folder, it is part of the system prompt for the whole session."""

    text: str
    folder: str = ""


class FileQueued(Tagged, frozen=True, tag="Queued"):
    """A copy of a file is on its way to the user."""

    path: str
    digest: str
    copy: str
    caption: str = ""


class ClaimWithdrawn(Tagged, frozen=True, tag="Withdrawn"):
    """The model names this file without claiming that it exists."""

    name: str
    reason: str


class Remembered(Tagged, frozen=True, tag="Remembered"):
    """The model kept a fact in the user's memory."""

    text: str


class Learned(Tagged, frozen=True, tag="Learned"):
    """The model kept a lesson for later tasks in the user's memory."""

    lesson: str


class Recalled(Tagged, frozen=True, tag="Recalled"):
    """The user's memories were read for the system prompt, as they were when the session began."""

    memories: tuple[str, ...]
    left_out: int = 0


YES, ALWAYS, NO = "yes", "always", "no"

QuestionKind = Literal["open", "confirmation", "approval", "plan", "task_limit", "daily_limit"]
"""An `open` question takes any words. An `approval` is for one call, a `plan` for a blueprint, and the limits ask
whether to spend more."""


class Asked(Tagged, frozen=True, tag="Asked"):
    """The task waits for a person."""

    key: str
    """Names what is asked about, so that an answer counts for nothing else."""
    text: str
    options: tuple[str, ...] = ()
    kind: QuestionKind = "open"
    scope: str = ""
    """For an approval, what its middle option allows for the rest of the session."""
    addressee: str = ""
    """The user who is asked. The session fills it in."""
    at: float = msgspec.field(default_factory=time.time)

    @property
    def yes_or_no(self) -> bool:
        """Whether its first option means yes, and its last no."""
        return self.kind != "open"


class Answered(Tagged, frozen=True, tag="Answered"):
    """The open question was answered, or closed."""

    text: str
    """Empty if the user wrote something else, which only closes the question."""
    by: str
    steps: tuple[str, ...] = ()
    """The steps of a blueprint that were chosen, if not all."""


class JobStarted(Tagged, frozen=True, tag="JobStarted"):
    """A command was started in the background. The task waits for it, unless it is a server."""

    id: str
    command: str
    snapshot: str
    server: bool = False


class JobEnded(Tagged, frozen=True, tag="JobEnded"):
    """A background command ended, or was stopped. `fate` says how."""

    id: str
    fate: str
    news: str = ""
    """What the model is told, unless it ended the job itself."""
    edits: tuple[Edit, ...] = ()
    passed: str = ""
    """Its command, if that ended with status 0."""
    notices: tuple[str, ...] = ()


class Paused(Tagged, frozen=True, tag="Paused"):
    """The model has had its say, and the task waits for its jobs."""

    answer: str
    receipt: str


class Overflowed(Tagged, frozen=True, tag="Overflowed"):
    """The server found the prompt too long, so this model's context is at most this."""

    model: str
    tokens: int


class ResultsShortened(Tagged, frozen=True, tag="Shrunk"):
    """Long results in the history were moved to files, to save room in the context."""

    pointers: dict[str, str]
    """What stands in for each call's result from now on."""


class Compacted(Tagged, frozen=True, tag="Compacted"):
    """The older part of the history was replaced with a summary."""

    opening: str
    """Stands in for all messages but the last few."""
    kept: int
    usage: Usage
    seconds: float


class Crashed(Tagged, frozen=True, tag="Crashed"):
    """The process that last ran this session died."""


class Checkpoint(Tagged, frozen=True, tag="Checkpoint"):
    """The user named this place in the journal, to rewind to it later."""

    name: str


class Undoing(Tagged, frozen=True, tag="Undoing"):
    """Files are about to be taken back. After a crash midway, this is the only record of what they were."""

    edits: tuple[Edit, ...]


class Undone(Tagged, frozen=True, tag="Undone"):
    """The user took back the changes of the task that began at this position."""

    position: int
    edits: tuple[Edit, ...]
    report: str


class Redone(Tagged, frozen=True, tag="Redone"):
    """The user took back the undo of the task that began at this position."""

    position: int
    edits: tuple[Edit, ...]
    report: str


class Rewound(Tagged, frozen=True, tag="Rewound"):
    """The session is again as it was before this position, and at rest."""

    to: int
    status: str
    edits: tuple[Edit, ...]
    report: str
    reverses: bool = False
    """It undoes a rewind."""


class Judged(Tagged, frozen=True, tag="Judged"):
    """The gate ran the task's checks, and had these findings."""

    findings: tuple[Finding, ...]


Status = Literal["done", "not_done", "stopped", "failed"]


class Ended(Tagged, frozen=True, tag="Ended"):
    """The task ended, with this status, answer and receipt."""

    status: Status
    answer: str = ""
    reason: str = ""
    receipt: str = ""
    misconfigured: bool = False
    at: float = msgspec.field(default_factory=time.time)
    stopped_letters: tuple[int, ...] = ()
    """The rows of the inbox whose words a stop has dealt with, and whose files are still to be fetched."""


Event = (
    Received
    | Replied
    | CallRequested
    | StepAnswered
    | Started
    | Finished
    | Planned
    | SkillOpened
    | InstructionsRead
    | FileQueued
    | ClaimWithdrawn
    | Remembered
    | Learned
    | Recalled
    | Asked
    | Answered
    | JobStarted
    | JobEnded
    | Paused
    | Overflowed
    | ResultsShortened
    | Compacted
    | Crashed
    | CommandSucceeded
    | Checkpoint
    | Undoing
    | Undone
    | Redone
    | Rewound
    | PlanApproved
    | StepAdded
    | StepStarted
    | StepEnded
    | TreeMade
    | Merging
    | TreeClosed
    | TeammateAdded
    | TeammateRemoved
    | MessageWritten
    | MessageRelayed
    | PlanProposed
    | CheckEditedFiles
    | FlowStarted
    | StepSkipped
    | Looped
    | FlowChanged
    | FlowEnded
    | Reviewed
    | ResultConfirmed
    | Judged
    | Ended
)

decode = msgspec.json.Decoder[Event](Event).decode
