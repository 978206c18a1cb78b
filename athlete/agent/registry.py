"""Tools. Each is a typed function with a docstring, and its schema is derived from those."""

import asyncio
import contextlib
import functools
import inspect
from collections import ChainMap
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import msgspec

from athlete.errors import ToolError
from athlete.journal.events import Event
from athlete.models.base import Json, ToolSpec, decode_json
from athlete.workspace.paths import Workspace
from athlete.workspace.watching import Watch

if TYPE_CHECKING:
    from athlete.agent.session import Session


class Effect(Enum):
    READ = "read"
    """Changes nothing but the journal, so it can run beside others, and again after a crash."""
    WRITE = "write"
    """Changes the workspace, which is watched around it."""
    OUTSIDE = "outside"
    """Acts on the world."""


@dataclass(frozen=True)
class Context:
    """The first argument of every tool."""

    session: "Session"
    call: str
    watch: Watch | None = None
    """What watches the workspace during a call that writes, and runs its command."""
    events: list[Event] = field(default_factory=list)
    """What the tool adds here is recorded together with its result."""

    images: list[bytes] = field(default_factory=list)

    @property
    def workspace(self) -> Workspace:
        return self.session.workspace

    def show(self, image: bytes) -> None:
        """Add a PNG or JPEG to the result, for a model that can see."""
        self.images.append(image)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    function: Callable[..., Any]
    effect: Effect
    skill: str = ""
    """The skill that brings it in. Without one, the model always sees it."""
    preview: Callable[..., Mapping[Path, bytes | None]] | None = None
    """Takes the same arguments, and gives each file as the call would leave it."""
    only_path: bool = False
    """It writes nothing but the file of its `path` argument, or without one a new file. The rest needs no watching."""
    runs_commands: bool = False
    """It has a `command`, which runs in the sandbox unless `outside` is set."""
    lead_only: bool = False
    delegates: bool = False
    """It adds a step, whose end gives the result."""
    risky: bool = False
    """Each call needs approval."""

    @functools.cached_property
    def arguments(self) -> type[msgspec.Struct]:
        _, *parameters = inspect.signature(self.function, eval_str=True).parameters.values()
        fields = [(p.name, p.annotation, msgspec.NODEFAULT if p.default is p.empty else p.default) for p in parameters]
        return msgspec.defstruct(self.name, fields, forbid_unknown_fields=True, kw_only=True)

    @functools.cached_property
    def spec(self) -> ToolSpec:
        schema = msgspec.json.schema(self.arguments)
        return ToolSpec(self.name, self.description, _plain(schema, schema["$defs"]))

    def parse(self, arguments: str) -> dict[str, Any]:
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

    async def run(self, context: Context, arguments: dict[str, Any]) -> str:
        if inspect.iscoroutinefunction(self.function):
            value = await self.function(context, **arguments)
        else:
            value = await asyncio.to_thread(self.function, context, **arguments)
        action = context.session.action
        if isinstance(value, str) and not (action and action.kind == "function"):  # whose "42" must stay text
            return value
        return msgspec.json.encode(value, enc_hook=str).decode()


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
    def __init__(
        self, tools: Iterable[Tool], *, read_only: bool = False, sources: Mapping[str, Source] | None = None
    ) -> None:
        self.fixed = {each.name: each for each in tools}
        self.read_only = read_only
        self.sources = dict(sources or {})
        """By the name of the skill."""

    @property
    def tools(self) -> Mapping[str, Tool]:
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
        usable = [each for each in self.tools.values() if self._allows(each)]
        borrowed = [each.spec for each in usable if each.name in also and each.skill not in ("", *skills)]
        return [each.spec for skill in ("", *skills) for each in usable if each.skill == skill] + borrowed

    def for_worker(self, read_only: bool) -> "Registry":
        return Registry(
            (each for each in self.fixed.values() if not each.lead_only),
            read_only=read_only or self.read_only,
            sources=self.sources,
        )

    def effect(self, name: str) -> Effect:
        """A call that can only be refused changes nothing."""
        return found.effect if (found := self.tools.get(name)) and self._allows(found) else Effect.READ

    def delegates(self, name: str) -> bool:
        return name in self.tools and self.tools[name].delegates

    def get(self, name: str) -> Tool:
        if not (found := self.tools.get(name)):
            for skill, source in self.sources.items():
                if source.problem and name.startswith(source.prefix):
                    raise ToolError(f"{source.problem} Loading the skill {skill} tries again.")
            raise ToolError(f"There is no tool {name!r}. The tools are: {', '.join(self.tools)}.")
        if not self._allows(found):
            raise ToolError(f"{name} cannot run in read-only mode. Tell the user what you would change.")
        return found

    def _allows(self, candidate: Tool) -> bool:
        return candidate.effect is Effect.READ or not self.read_only


def _as_meant(value: object, kind: str | None) -> object:
    """Models write a number for a text, and JSON inside a string for a list or an object."""
    if kind == "string" and type(value) is int:
        return str(value)
    return decode_json(value) if kind in ("array", "object") and isinstance(value, str) else value


def _plain(schema: Json, definitions: Json) -> Json:
    """A schema without references, nulls and titles: shorter, and within what every provider accepts."""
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
