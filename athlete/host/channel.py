"""What a channel is: one inbound type, one outbound type, and its limits. All else is the host's."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec import Struct

from athlete.errors import AthleteError
from athlete.journal.events import Check, FlowStarted, Rigor, Tagged
from athlete.retry import RetryPolicy

RETRY = RetryPolicy((0.5, 1, 2, 4, 8, 16, 30))
"""How the host tries again after an `Outage`."""


class Attachment(Struct, frozen=True):
    name: str
    handle: str
    """Whatever the channel needs to fetch it later."""
    size: int = 0
    spoken: bool = False
    """The user has just said it, so it stands for their words. A forwarded or quoted recording does not."""
    seconds: int = 0
    """How long a recording lasts, if the channel says."""


class Inbound(Tagged, frozen=True, tag="Inbound"):
    key: str
    """The same if the message is delivered again."""
    user: str
    """Chats are private, so this names the chat too."""
    text: str = ""
    attachments: tuple[Attachment, ...] = ()
    more: bool = False
    """Further parts may be on their way, as in an album."""
    cut: bool = False
    """The text is so long that the next message may be the rest of it."""
    language: str = ""
    """That of the user's app."""
    checks: tuple[Check, ...] = ()
    revives: bool = False
    context: str = ""
    """For the model: what the message quotes, forwards or replaces."""
    plans: bool = False
    commits: bool = False
    rigor: Rigor | None = None
    flow: FlowStarted | None = None
    steps: tuple[str, ...] = ()
    """Of a blueprint, those that are chosen."""
    aside: bool = False
    """It is no answer to an open question: it is an edit or a forward, or the question has not been shown."""
    button: str = ""
    """The `Text.button` that was pressed."""


class Text(Tagged, frozen=True, tag="Text"):
    markdown: str
    receipt: str = ""
    """Plain text, which a chat shows under the answer."""
    final: bool = False
    """It ends a task, or makes it wait."""
    options: tuple[str, ...] = ()
    question: str = ""

    def button(self, index: int) -> str:
        return button(self.question, index)


def button(question: str, index: int) -> str:
    """A short token for one option of one question."""
    return f"{hashlib.sha256(question.encode()).hexdigest()[:16]}:{index}"


class File(Tagged, frozen=True, tag="File"):
    name: str
    copy: str
    caption: str = ""
    final: bool = False
    """It stands in for an answer that was too long."""


Outbound = Text | File
decode_outbound = msgspec.json.Decoder[Outbound](Outbound).decode


class Limits(Struct, frozen=True):
    text: int | None
    """The longest message, as `Channel.length` counts."""
    file_in: int
    file_out: int
    in_chat: bool = True
    """The user cannot open the workspace."""
    caption: int = 0
    """The longest caption. Without any, files and words travel as separate messages, both ways."""
    sends: int | None = None
    """How many messages can be sent for each one received."""
    window: int = 0
    """For how many seconds after the user's last message anything can be sent, if that is limited."""


class Progress(Struct, frozen=True):
    status: str = ""
    draft: str = ""


class ChannelError(AthleteError):
    """The service refused, and would again."""


class Outage(ChannelError):
    """The service failed, but may work later."""

    def __init__(self, text: str, wait: float | None = None) -> None:
        super().__init__(text)
        self.wait = wait


class Snag(Outage):
    """The service is up, but failed at this one message. It gets only so many tries, as others wait behind it."""


class Held(ChannelError):
    """The service takes nothing more for this chat until its user writes again."""


class SignedOut(Outage):
    """The service refuses the bot's token. Mail is kept until it has a good one."""

    exit_status = 2


class Door(Protocol):
    """The host, as a channel sees it."""

    async def submit(self, channel: "Channel", message: Inbound, marks: Mapping[str, str] | None = None) -> None:
        """Keep a message for good. Only after this may the channel acknowledge it."""

    async def recall(self, channel: "Channel", name: str) -> str:
        """One of the channel's marks, or an empty text."""

    async def remember(self, channel: "Channel", marks: Mapping[str, str]) -> None:
        """Keep marks. Those whose names start with PASSING are dropped after some days."""


class Channel(ABC):
    name: str
    """Its kind and its account, such as `telegram:123456`."""
    limits: Limits
    allowed: Sequence[str]
    """Who may use it. The first is the owner."""

    @abstractmethod
    async def send(self, chat: str, message: Outbound, key: str) -> None:
        """Deliver one message that is within the limits, or raise ChannelError. `key` is the same at each try."""

    @abstractmethod
    async def fetch(self, attachment: Attachment, to: Path) -> None:
        """Download an attachment, or raise ChannelError."""

    def length(self, markdown: str) -> int:
        return len(markdown)

    def literal(self, text: str) -> str:
        """Plain text as Markdown that this channel shows unchanged."""
        return text

    async def typing(self, chat: str) -> None:  # noqa: B027
        """Show for some seconds that work is under way."""

    async def show(self, chat: str, progress: Progress) -> None:  # noqa: B027
        """Show how the task stands, in place of what was shown before."""

    async def rest(self, chat: str) -> None:  # noqa: B027
        """Take away the typing and the progress, if any is shown."""


class Service(Channel):
    """A channel that listens for its users."""

    door: Door
    """Set by the host."""
    url: str
    """The server."""

    @abstractmethod
    async def connect(self) -> str:
        """Sign in, and return the bot's name."""

    @abstractmethod
    async def poll(self) -> None:
        """Wait for messages once, and submit them."""

    async def announce(self, menus: Mapping[str, Mapping[str, str]]) -> None:
        """Tell the service that the bot is up, with its commands and their summaries, by language."""

    @abstractmethod
    async def aclose(self) -> None: ...
