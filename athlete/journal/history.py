"""The messages that the model sees, and about how many tokens they are."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from athlete.models.base import Call, Message, Reply, Result, Said

BYTES_PER_TOKEN = 3.5
IMAGE_TOKENS = 1600


def tokens_in(messages: Iterable[Message]) -> int:
    """Estimate the tokens of some messages. In UTF-8 bytes, English and Chinese come out about alike."""
    size = images = 0
    for message in messages:
        own = len(message.text.encode()) + 30
        if isinstance(message, Reply):
            own += sum(len(call.arguments.encode()) + 80 for call in message.calls)
            if message.replay:  # its reasoning goes back too, and may be encrypted, so only the server knows its size
                own = max(own, int(message.usage.output * BYTES_PER_TOKEN))
        elif isinstance(message, Result):
            images += len(message.images)
        size += own
    return int(size / BYTES_PER_TOKEN) + images * IMAGE_TOKENS


@dataclass
class History:
    """The conversation as it goes to the model, with a running estimate of its size."""

    messages: list[Message] = field(default_factory=list)
    pending: dict[str, Call] = field(default_factory=dict)
    """The last reply's calls that have no result yet."""
    call_ids: set[str] = field(default_factory=set)
    tokens: int = 0
    unseen: int = 0
    """What the server last counted beyond our guess, such as the tools and the system prompt."""
    _queued: list[str] = field(default_factory=list)

    @property
    def awaits_reply(self) -> bool:
        return bool(self.messages) and not isinstance(self.messages[-1], Reply)

    def add(self, message: Reply | Result) -> None:
        """Add a reply or a result, and then any words that were waiting for the last result."""
        if isinstance(message, Reply):
            self.unseen = max(0, message.usage.input - self.tokens)
            self.pending = {call.id: call for call in message.calls}
            self.call_ids.update(self.pending)
        else:
            del self.pending[message.call]
        self.messages.append(message)
        self.tokens += tokens_in([message])
        self.tell("")

    def tell(self, text: str) -> None:
        """Add words for the model. None may come between a call and its result, and no two messages in a row."""
        if text:
            self._queued.append(text)
        if self._queued and not self.pending:
            self.tokens += tokens_in(map(Said, self._queued))
            if self.messages and isinstance(self.messages[-1], Said):
                self._queued.insert(0, self.messages.pop().text)
            self.messages.append(Said("\n\n".join(self._queued)))
            self._queued.clear()

    def shrink(self, pointers: Mapping[str, str]) -> None:
        """Replace the results of these calls by the short texts that `pointers` gives for them."""
        messages = list(self.messages)
        for at, message in enumerate(messages):
            if isinstance(message, Result) and message.call in pointers:
                messages[at] = Result(message.call, pointers[message.call], message.error)
        self._replace(messages)

    def compact(self, opening: str, kept: int) -> None:
        """Replace all but the last `kept` messages, of which the first is a reply."""
        self._replace([Said(opening), *self.messages[len(self.messages) - kept :]])

    def _replace(self, messages: list[Message]) -> None:
        self.messages = messages
        self.tokens = tokens_in(messages)
        self.unseen = 0
        self.call_ids = {message.call for message in messages if isinstance(message, Result)}
