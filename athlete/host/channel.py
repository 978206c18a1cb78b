"""What a channel is: one inbound type, one outbound type, and its limits. All else is the host's."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol

import msgspec
from msgspec import Struct

from athlete.agent.events import Check, Tagged
from athlete.errors import AthleteError


class Attachment(Struct, frozen=True):
    name: str
    handle: str
    """Whatever the channel needs to fetch it later."""
    size: int = 0


class Inbound(Tagged, frozen=True):
    key: str
    """The same if the message is delivered again."""
    user: str
    """Chats are private, so this names the chat too."""
    text: str = ""
    attachments: tuple[Attachment, ...] = ()
    more: bool = False
    """Further parts may be on their way, as in an album."""
    language: str = ""
    """That of the user's app."""
    checks: tuple[Check, ...] = ()
    revives: bool = False


class Text(Tagged, frozen=True):
    markdown: str
    receipt: str = ""
    """Plain text, which a chat shows under the answer."""
    final: bool = False
    """It ends a task."""


class File(Tagged, frozen=True):
    name: str
    copy: str
    caption: str = ""


Outbound = Text | File
decode_outbound = msgspec.json.Decoder[Outbound](Outbound).decode


class Limits(Struct, frozen=True):
    text: int | None
    """The longest message, as `Channel.length` counts."""
    file_in: int
    file_out: int
    in_chat: bool = True
    """The user cannot open the workspace."""


class ChannelError(AthleteError):
    """The service refused, and would again."""


class Outage(ChannelError):
    """The service failed, but may work later."""

    def __init__(self, text: str, wait: float | None = None) -> None:
        super().__init__(text)
        self.wait = wait


class SignedOut(Outage):
    """The service refuses the bot's token. Mail is kept until it has a good one."""

    exit_status = 2


class Door(Protocol):
    """The host, as a channel sees it."""

    async def submit(self, channel: "Channel", message: Inbound, marks: Mapping[str, str] | None = None) -> None:
        """Keep a message for good. Only after this may the channel acknowledge it."""


class Channel(ABC):
    name: str
    """Its kind and its account, such as `telegram:123456`."""
    limits: Limits
    allowed: Sequence[str]
    """Who may use it. The first is the owner."""

    @abstractmethod
    async def send(self, chat: str, message: Outbound) -> None:
        """Deliver one message that is within the limits, or raise ChannelError."""

    @abstractmethod
    async def fetch(self, attachment: Attachment, to: Path) -> None:
        """Download an attachment, or raise ChannelError."""

    def length(self, markdown: str) -> int:
        return len(markdown)

    async def typing(self, chat: str) -> None:  # noqa: B027
        """Show for some seconds that work is under way."""


class Service(Channel):
    """A channel that listens for its users."""

    @abstractmethod
    async def connect(self) -> str:
        """Sign in, and return the bot's name."""

    @abstractmethod
    async def poll(self, door: Door) -> None:
        """Wait for messages once, and submit them."""

    @abstractmethod
    async def aclose(self) -> None: ...
