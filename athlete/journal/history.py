"""The messages that the model sees, and about how many tokens they are."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from athlete.models.base import Call, Message, Reply, Result, Said

BYTES_PER_TOKEN = 3.5
IMAGE_TOKENS = 1600


def tokens_in(messages: Iterable[Message]) -> int:
    """A guess. In UTF-8 bytes, English and Chinese come out about alike."""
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
    messages: list[Message] = field(default_factory=list)
    pending: dict[str, Call] = field(default_factory=dict)
    """The last reply's calls that have no result yet."""
    call_ids: set[str] = field(default_factory=set)
    tokens: int = 0
    unseen: int = 0
    """What the server last counted beyond our guess, such as the tools and the system prompt."""
    _untold: list[str] = field(default_factory=list)

    @property
    def awaits_reply(self) -> bool:
        return bool(self.messages) and not isinstance(self.messages[-1], Reply)

    def add(self, message: Reply | Result) -> None:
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
        self._untold += [text] if text else []
        if self._untold and not self.pending:
            self.tokens += tokens_in(map(Said, self._untold))
            if self.messages and isinstance(self.messages[-1], Said):
                self._untold.insert(0, self.messages.pop().text)
            self.messages.append(Said("\n\n".join(self._untold)))
            self._untold.clear()

    def shrink(self, pointers: Mapping[str, str]) -> None:
        self._become(
            [
                Result(m.call, pointers[m.call], m.error) if isinstance(m, Result) and m.call in pointers else m
                for m in self.messages
            ]
        )

    def compact(self, opening: str, kept: int) -> None:
        """Replace all but the last `kept` messages, of which the first is a reply."""
        self._become([Said(opening), *self.messages[len(self.messages) - kept :]])

    def _become(self, messages: list[Message]) -> None:
        self.messages, self.tokens, self.unseen = messages, tokens_in(messages), 0
        self.call_ids = {message.call for message in messages if isinstance(message, Result)}
