"""Tools. Each is a typed function with a docstring, and its schema is derived from those."""

import asyncio
import contextlib
import functools
import inspect
from collections import ChainMap
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import msgspec

from athlete.agent.jobs import Jobs
from athlete.agent.skills import Skill
from athlete.errors import ToolError
from athlete.journal.events import Event
from athlete.journal.state import State
from athlete.models.base import Json, ToolSpec, decode_json
from athlete.net.addresses import Reach
from athlete.settings.schema import Settings
from athlete.store.memory_index import Passage
from athlete.workspace.paths import Workspace
from athlete.workspace.watching import Watch

LONGEST_RECORDING = 600  # seconds of speech that are transcribed


class Effect(Enum):
    """What a tool changes. How its calls are run, guarded and recovered follows from this."""

    READ = "read"
    """Nothing."""
    TASK = "task"
    """Only the task itself, such as its plan or its team, by adding events."""
    SEND = "send"
    """It queues something for the user, by adding events."""
    STORE = "store"
    """What Athlete keeps for the user, such as a memory or a schedule. Running it again must do no more than once."""
    WRITE = "write"
    """The workspace, which is watched around the call."""
    OUTSIDE = "outside"
    """The world."""

    @property
    def is_parallel(self) -> bool:
        """Whether such calls of one reply run side by side."""
        return self in (Effect.READ, Effect.TASK)

    @property
    def is_lasting(self) -> bool:
        """Whether it outlasts the task, and so is refused in read-only mode and before a plan is approved."""
        return self in (Effect.STORE, Effect.WRITE, Effect.OUTSIDE)

    @property
    def runs_once(self) -> bool:
        """Whether a call's start is recorded, so that a crash never makes it run again."""
        return self in (Effect.WRITE, Effect.OUTSIDE)


class Transcriber(Protocol):
    """Turns speech into text."""

    async def transcribe(self, real: Path) -> str:
        """Return the words in a recording. Raises ToolError if there are none, or they cannot be had."""


@dataclass(frozen=True, kw_only=True)
class Context:
    """The first argument of every tool: where it works, and what it may reach. It has no way to the store."""

    workspace: Workspace
    call: str
    """The id of this call."""
    settings: Settings
    """Without any key, but for those that the tool names in `keys`."""
    reach: Reach
    """The network addresses that are open to it."""
    transcriber: Transcriber
    watch: Watch | None = None
    """What watches the workspace during a call that writes, and runs its command."""
    events: list[Event] = field(default_factory=list)
    """What the tool adds here is recorded together with its result."""
    images: list[bytes] = field(default_factory=list)

    def show(self, image: bytes) -> None:
        """Add a PNG or JPEG to the result, for a model that can see."""
        self.images.append(image)


@dataclass(frozen=True, kw_only=True)
class TaskContext(Context):
    """The context of a tool that steers the task. It reads the state, and changes it only by adding events."""

    state: State
    lead: State | None
    """In a worker's session, the state of its lead."""
    depth: int
    """How many leads it has above it."""
    jobs: Jobs
    skills: Mapping[str, Skill]
    sources: Mapping[str, "Source"]
    workers: Collection[str]
    """The names that a step can be given to."""
    search: Callable[[Sequence[str], int], Awaitable[list[Passage]]]
    """Takes terms and a number of hits, and searches the memories and past sessions of this session's user."""


class Command(NamedTuple):
    """The command that a call would run."""

    line: str
    cwd: str = ""
    outside: bool = False
    """It asks to run outside the sandbox."""
    no_undo: bool = False
    """It asks to change files of which no copy can be kept."""


@dataclass(frozen=True)
class Tool:
    """A function that the model can call, and all that Athlete has to know to run it safely."""

    name: str
    description: str
    function: Callable[..., Any]
    effect: Effect
    skill: str = ""
    """The skill that brings it in. Without one, the model always sees it."""
    reads: str = ""
    """The argument that names the file or folder it reads. That folder's AGENTS.md comes with the result."""
    writes: str = ""
    """The argument that names the only file it writes. If a call leaves that out, it only makes new files."""
    preview: Callable[..., Mapping[Path, bytes | None]] | None = None
    """Takes the same arguments, and gives each file that it writes as the call would leave it."""
    command: Callable[..., Command] | None = None
    """Takes the same arguments but the context, and gives the command that the call runs."""
    keys: tuple[str, ...] = ()
    """The settings with keys that it needs."""
    lead_only: bool = False
    delegates: bool = False
    """It adds a step, whose end gives the result."""
    risky: bool = False
    """Each call needs approval."""

    @property
    def guarded_argument(self) -> str:
        """The argument whose file has to be writable before the call. A writer that names none gets it for `path`."""
        return self.writes or ("path" if self.effect is Effect.WRITE else "")

    @functools.cached_property
    def context_type(self) -> type[Context]:
        """The kind of context that its first parameter asks for."""
        first, *_ = inspect.signature(self.function, eval_str=True).parameters.values()
        asked = first.annotation
        return asked if isinstance(asked, type) and issubclass(asked, Context) else Context

    @functools.cached_property
    def arguments(self) -> type[msgspec.Struct]:
        """The struct that a call's arguments are read into, made from the function's signature."""
        _, *parameters = inspect.signature(self.function, eval_str=True).parameters.values()
        fields = [(p.name, p.annotation, msgspec.NODEFAULT if p.default is p.empty else p.default) for p in parameters]
        return msgspec.defstruct(self.name, fields, forbid_unknown_fields=True, kw_only=True)

    @functools.cached_property
    def spec(self) -> ToolSpec:
        """The tool as the model is shown it."""
        schema = msgspec.json.schema(self.arguments)
        return ToolSpec(self.name, self.description, _plain(schema, schema["$defs"]))

    def parse(self, arguments: str) -> dict[str, Any]:
        """Read a call's JSON arguments. Raises ToolError, with the schema, if they do not fit."""
        try:
            given = decode_json(arguments.strip() or "{}", dict)
            kinds = {name: each.get("type") for name, each in self.spec.parameters["properties"].items()}
            given = {name: _as_meant(value, kinds.get(name)) for name, value in given.items() if value is not None}
            return msgspec.structs.asdict(msgspec.convert(given, self.arguments, strict=False))
        except ValueError as error:
            expected = msgspec.json.encode(self.spec.parameters).decode()
            raise ToolError(
                f"Bad arguments for {self.name}: {error}. Call it again to this schema: {expected}"
            ) from None

    async def run(self, context: Context, arguments: dict[str, Any]) -> object:
        """Call the function, in a thread unless it is async."""
        if inspect.iscoroutinefunction(self.function):
            return await self.function(context, **arguments)
        return await asyncio.to_thread(self.function, context, **arguments)


def tool(effect: Effect, skill: str = "", **traits: Any) -> Callable[[Callable[..., Any]], Tool]:
    """Make a tool of a function. One that is not async runs in a thread."""
    return lambda function: Tool(
        function.__name__, " ".join((function.__doc__ or "").split()), function, effect, skill, **traits
    )


class Source(Protocol):
    """A skill's tools that are known only once something has started. They are for Athlete's owner alone."""

    prefix: str
    """Of the name of each of its tools."""
    tools: dict[str, Tool]
    problem: str
    """Why it last failed to open."""

    async def open(self) -> str:
        """Fill `tools`, and return the skill's instructions. Raises ToolError."""


class Registry:
    """The tools that a session can call."""

    def __init__(
        self,
        tools: Iterable[Tool],
        *,
        read_only: bool = False,
        sources: Mapping[str, Source] | None = None,
        added: dict[str, Tool] | None = None,
    ) -> None:
        """`added` holds the tools of a program that embeds Athlete, which can add to it at any time."""
        own = {each.name: each for each in tools}
        self.fixed: MutableMapping[str, Tool] = own if added is None else ChainMap(added, own)
        self.read_only = read_only
        self.sources = dict(sources or {})
        """By the name of the skill."""

    @property
    def tools(self) -> Mapping[str, Tool]:
        """Every tool by name, with those of the sources that are open."""
        return ChainMap(self.fixed, *(source.tools for source in self.sources.values())) if self.sources else self.fixed

    async def prepare(self, skills: Collection[str] = (), names: Collection[str] = ()) -> None:
        """Open the sources of these skills and tools. One that failed waits for `load_skill`, to delay no step."""

        async def attempt(skill: str, source: Source) -> None:
            wanted = skill in skills or any(name.startswith(source.prefix) for name in names)
            if wanted and not (source.tools or source.problem):
                with contextlib.suppress(ToolError):
                    await source.open()

        await asyncio.gather(*(attempt(*each) for each in self.sources.items()))

    def shown(self, skills: Collection[str], also: Collection[str] = ()) -> list[ToolSpec]:
        """Return what the model is shown: the usual tools, those of the open skills, and those named in `also`."""
        usable = [each for each in self.tools.values() if self._allows(each)]
        borrowed = [each.spec for each in usable if each.name in also and each.skill not in ("", *skills)]
        return [each.spec for skill in ("", *skills) for each in usable if each.skill == skill] + borrowed

    def for_worker(self, read_only: bool) -> "Registry":
        """Return a registry without the tools that only a lead has."""
        return Registry(
            (each for each in self.fixed.values() if not each.lead_only),
            read_only=read_only or self.read_only,
            sources=self.sources,
        )

    def effect(self, name: str) -> Effect:
        """Return a tool's effect. A call that can only be refused counts as a read."""
        return found.effect if (found := self.tools.get(name)) and self._allows(found) else Effect.READ

    def delegates(self, name: str) -> bool:
        """Return whether a tool hands its work to a helper."""
        return name in self.tools and self.tools[name].delegates

    def get(self, name: str) -> Tool:
        """Return a tool, or raise ToolError with why it cannot be called."""
        if not (found := self.tools.get(name)):
            for skill, source in self.sources.items():
                if source.problem and name.startswith(source.prefix):
                    raise ToolError(f"{source.problem} Loading the skill {skill} tries again.")
            raise ToolError(f"There is no tool {name!r}. The tools are: {', '.join(self.tools)}.")
        if not self._allows(found):
            raise ToolError(f"{name} cannot run in read-only mode. Tell the user what you would change.")
        return found

    def _allows(self, candidate: Tool) -> bool:
        return not (self.read_only and candidate.effect.is_lasting)


def _as_meant(value: object, kind: str | None) -> object:
    """Mend an argument of the wrong type.

    Models write a number for a text, and JSON inside a string for a list or an object.
    """
    if kind == "string" and type(value) is int:
        return str(value)
    return decode_json(value) if kind in ("array", "object") and isinstance(value, str) else value


def _plain(schema: Json, definitions: Json) -> Json:
    """Return a schema without references, nulls and titles: shorter, and within what every provider accepts."""
    schema = dict(schema)
    if reference := schema.pop("$ref", None):
        return _plain(definitions[reference.rsplit("/", 1)[1]], definitions)
    if choices := [_plain(each, definitions) for each in schema.pop("anyOf", []) if each.get("type") != "null"]:
        schema |= choices[0] if len(choices) == 1 else {"anyOf": choices}
    if "properties" in schema:
        schema["properties"] = {name: _plain(each, definitions) for name, each in schema["properties"].items()}
        schema.pop("description", None)
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = _plain(schema[key], definitions)
    if "enum" in schema:
        schema.setdefault("type", "string")
    noise = {"$defs", "title"} | {key for key in ("default", "required", "additionalProperties") if not schema.get(key)}
    return {key: value for key, value in schema.items() if key not in noise}
