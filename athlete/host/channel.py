"""What a channel is: one inbound type, one outbound type, its limits and its abilities. All else is the host's."""

import hashlib
import math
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
    """A file that came with a message, and has not been fetched yet."""

    name: str
    handle: str
    """Whatever the channel needs to fetch it later."""
    size: int = 0
    spoken: bool = False
    """The user has just said it, so it stands for their words. A forwarded or quoted recording does not."""
    seconds: int = 0
    """How long a recording lasts, if the channel says."""


class Inbound(Tagged, frozen=True, tag="Inbound"):
    """A message from a user. Most channels fill in only the first few fields."""

    key: str
    """The same if the message is delivered again."""
    user: str
    """The sender's account."""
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
    chat: str = ""
    """Where it was written. By default, that is the sender's private chat."""
    thread: str = ""
    group: bool = False
    """Other people can read that chat. Submit only what is meant for the bot."""
    id: str = ""
    """The service's id for the message, which an answer can reply to."""
    user_name: str = ""
    """How the sender is shown in a group."""


class Text(Tagged, frozen=True, tag="Text"):
    """Words for a user, perhaps with buttons."""

    markdown: str
    receipt: str = ""
    """Plain text, which a chat shows under the answer."""
    final: bool = False
    """It ends a task, or makes it wait."""
    options: tuple[str, ...] = ()
    question: str = ""
    thread: str = ""
    reply_to: str = ""
    """In a group, the `Inbound.id` of the request."""
    quiet: bool = False
    """It shows progress, so it should make no sound."""

    def button(self, index: int) -> str:
        """Return the token that comes back as `Inbound.button` when this option is pressed."""
        return button(self.question, index)


def button(question: str, index: int) -> str:
    """Return a short token for one option of one question."""
    return f"{hashlib.sha256(question.encode()).hexdigest()[:16]}:{index}"


class File(Tagged, frozen=True, tag="File"):
    """A file for a user. `copy` is the path to read it from."""

    name: str
    copy: str
    caption: str = ""
    final: bool = False
    """It stands in for an answer that was too long."""
    thread: str = ""
    reply_to: str = ""


Outbound = Text | File
decode_outbound = msgspec.json.Decoder[Outbound](Outbound).decode


class Limits(Struct, frozen=True):
    """How much a channel takes. The host splits and refuses accordingly."""

    text: int | None
    """The longest message, as `Channel.length` counts."""
    file_in: int
    file_out: int
    in_chat: bool = True
    """The user cannot open the workspace."""
    caption: int = 0
    """The longest caption. Without any, files and words travel as separate messages, both ways."""
    window: int = 0
    """For how many seconds after the user's last message anything can be sent, if that is limited."""


class Abilities(Struct, frozen=True, kw_only=True):
    """What a channel can do beyond sending and fetching. The host uses only what is stated here."""

    threads: bool = False
    """Each thread of a chat is a conversation of its own, and messages go into the `thread` that they name."""
    edits: bool = False
    """`send` returns a message's id, and `edit` and `delete` work. A running task then gets one status message."""


class Progress(Struct, frozen=True):
    """How a running task stands."""

    status: str = ""
    draft: str = ""
    """The answer, as far as it has streamed in."""
    thread: str = ""


class NextSend(Struct, frozen=True):
    """Which of a chat's waiting messages goes next, and in what form."""

    index: int = 0
    most_parts: float = math.inf
    """A text that would take more messages goes as its opening and one file."""
    caption: bool = True
    """Whether a file's caption may take a message of its own."""
    note: str = ""
    """Added to a text, if that still fits one message."""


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
        """Return one of the channel's marks, or an empty text."""

    async def remember(self, channel: "Channel", marks: Mapping[str, str]) -> None:
        """Keep marks. Those whose names start with a tilde are dropped after some days."""

    async def count(self, channel: "Channel", name: str, more: int) -> None:
        """Add to a mark that holds a number."""


class Channel(ABC):
    """A way to reach users. The host does allowlists, commands, splitting and retries."""

    name: str
    """Its kind and its account, such as `telegram:123456`."""
    limits: Limits
    allowed: Sequence[str]
    """Who may use it. The first is the owner."""
    allowed_groups: Sequence[str] = ()
    """The groups in which it serves those users."""
    abilities = Abilities()

    @abstractmethod
    async def send(self, chat: str, message: Outbound, key: str) -> str | None:
        """Deliver one message that is within the limits, or raise ChannelError. Returns its id, if it has one.

        `key` is the same at each try.
        """

    @abstractmethod
    async def fetch(self, attachment: Attachment, to: Path) -> None:
        """Download an attachment, or raise ChannelError."""

    def private_chat(self, account: str) -> str:
        """Return the chat in which only this account is reached."""
        return account

    async def next_send(self, chat: str, waiting: Sequence[Outbound], answer_to_come: bool) -> NextSend | None:
        """Choose what to send next. Only a service that rations messages needs this. None holds all of them."""
        return NextSend()

    async def edit(self, chat: str, message_id: str, message: Text) -> None:
        """Replace a message that was sent."""
        raise NotImplementedError

    async def delete(self, chat: str, message_id: str) -> None:
        """Remove a message that was sent."""
        raise NotImplementedError

    def length(self, markdown: str) -> int:
        """Return a text's length as the service counts it."""
        return len(markdown)

    def literal(self, text: str) -> str:
        """Return plain text as Markdown that this channel shows unchanged."""
        return text

    async def typing(self, chat: str) -> None:  # noqa: B027
        """Show for some seconds that work is under way."""

    async def show(self, chat: str, progress: Progress) -> None:  # noqa: B027
        """Show how the task stands by the service's own means, in place of what was shown before."""

    async def rest(self, chat: str) -> None:  # noqa: B027
        """Take away the typing and the progress, if any is shown."""


class Service(Channel):
    """A channel that listens for its users."""

    door: Door
    url: str
    """The server."""

    def attach(self, door: Door) -> None:
        """Take the host that messages are submitted to. It calls this once, before anything else."""
        self.door = door

    @abstractmethod
    async def connect(self) -> str:
        """Sign in, and return the bot's name."""

    async def listen(self) -> None:
        """Submit messages as they come. The host calls this again when it ends, and after a pause when it fails.

        A channel with a socket or a webhook holds it open here. One that polls has only to write `poll`.
        """
        await self.poll()

    async def poll(self) -> None:
        """Wait for messages once, and submit them."""
        raise NotImplementedError

    async def announce(self, menus: Mapping[str, Mapping[str, str]]) -> None:
        """Tell the service that the bot is up, with its commands and their summaries, by language."""

    @abstractmethod
    async def aclose(self) -> None:
        """Close the channel's connections."""
