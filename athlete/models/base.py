"""What a model is given and what it gives back, whatever the wire format."""

from collections.abc import Sequence
from typing import Any, Protocol

import msgspec
from msgspec import Struct

from athlete.errors import AthleteError

Json = dict[str, Any]
DEEPEST = 64  # levels of JSON; far more would overflow the stack of whatever walks it, here or at the server


def decode_json(text: str | bytes, kind: Any = Any) -> Any:
    """Parse JSON that a model or its server wrote, as this type. Raises ValueError, also if it is nested too deeply."""
    try:
        value = msgspec.json.decode(text, type=kind)
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None
    level = [value]
    for _ in range(DEEPEST):
        below: list[Any] = []
        for each in level:
            if isinstance(each, dict):
                below += each.values()
            elif isinstance(each, list):
                below += each
        if not below:
            return value
        level = below
    raise ValueError("JSON is nested too deeply")


class Call(Struct, frozen=True, omit_defaults=True, gc=False):
    """The model's request to run one tool."""

    id: str
    name: str
    arguments: str
    """JSON as the model wrote it, which may not parse."""
    replay: Json = {}
    """Fields that the server wants back unchanged."""


class Usage(Struct, frozen=True, gc=False):
    """The tokens that one or more requests took."""

    input: int = 0
    """Cached tokens included."""
    cached: int = 0
    output: int = 0

    @property
    def uncached(self) -> int:
        """The input that was not cached, and the output."""
        return self.input - self.cached + self.output

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.input + other.input, self.cached + other.cached, self.output + other.output)


class Said(Struct, frozen=True):
    """Words for the model, from the user or the program."""

    text: str


class Reply(Struct, frozen=True, omit_defaults=True, gc=False):
    """One whole answer of the model: its text, and the tools that it calls."""

    text: str = ""
    calls: tuple[Call, ...] = ()
    usage: Usage = Usage()
    model: str = ""
    replay: Json = {}
    """Reasoning that this model wants back unchanged."""
    cut: bool = False
    """It ran into the output limit, so its calls must not run."""
    asked_bytes: int = 0
    """The size of the request that it answers."""


class Result(Struct, frozen=True):
    """What a tool gave back for the call with the id `call`."""

    call: str
    text: str
    error: bool = False
    images: tuple[str, ...] = ()
    """Paths of PNG or JPEG files that never change."""


Message = Said | Reply | Result


class ToolSpec(Struct, frozen=True):
    """A tool as the model is told of it. `parameters` is a JSON schema."""

    name: str
    description: str
    parameters: Json


class Request(Struct, frozen=True):
    """All that the model is given for one reply."""

    system: str
    tools: Sequence[ToolSpec]
    messages: Sequence[Message]


Draft = list[str]
"""Gets the text of a reply as it streams in, piece by piece, and is emptied when a try fails."""


class Model(Protocol):
    """A language model, whichever server and format are behind it."""

    async def complete(self, request: Request, draft: Draft) -> Reply:
        """Return one whole reply, or raise ModelError."""

    async def aclose(self) -> None: ...


class NoModel:
    """Stands in where no model is set up or needed. Asking it raises Misconfigured."""

    def __init__(self, why: str = "This command does not call a model.") -> None:
        self.why = why

    async def complete(self, request: Request, draft: Draft) -> Reply:
        raise Misconfigured(self.why)

    async def aclose(self) -> None:
        pass


class ModelError(AthleteError):
    """The model gave no reply, and asking again will not help."""


class Misconfigured(ModelError):
    """The key, the address or the model's name is wrong."""

    exit_status = 2


class Refused(ModelError):
    """The server finds fault with the request."""


class Overflow(ModelError):
    """The prompt is too long for the model."""


class TransientModelError(ModelError):
    """The model gave no reply, but it may if it is asked again."""

    def __init__(self, text: str, wait: float | None = None) -> None:
        super().__init__(text)
        self.wait = wait
