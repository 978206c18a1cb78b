"""The Chat Completions format of OpenAI, which most servers speak."""

import itertools
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from athlete.models.base import (
    Call,
    Draft,
    Json,
    Message,
    Misconfigured,
    ModelError,
    Reply,
    Request,
    Result,
    Said,
    Usage,
    decode_json,
)
from athlete.models.wire import Wire, arguments_of, name_of, picture, portable
from athlete.settings.language import say
from athlete.settings.schema import Settings

REASONING = ("reasoning_content", "reasoning", "reasoning_details")
UNBOUND = "bound to a different conversation"
WANTS = ("reasoning_content", "thought_signature", "reasoning_effort", "max_completion_tokens", "length of 9", UNBOUND)
"""What a refusal can ask for: DeepSeek and Gemini after another model's replies, OpenAI's reasoning models, Mistral,
and Claude behind a gateway after a compaction."""
FOREIGN_CALL = {"google": {"thought_signature": "skip_thought_signature_validator"}}
MOST_BYTES_PER_TOKEN = 7
BROKEN_OFF = (None, "error", "insufficient_system_resource", "aborted")


class ChatCompletions(Wire):
    """A model behind `/chat/completions`. It learns each server's quirks from its refusals."""

    path = "/chat/completions"

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._wants: set[str] = set()

    def encode(self, request: Request) -> Json:
        body: Json = {
            "model": self.model,
            "messages": [{"role": "system", "content": request.system}, *self._messages(request.messages)],
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        if self.settings.output_tokens:
            name = "max_completion_tokens" if "max_completion_tokens" in self._wants else "max_tokens"
            body[name] = self.settings.output_tokens
        if "reasoning_effort" in self._wants:
            body["reasoning_effort"] = "none"
        return body

    def _messages(self, messages: Sequence[Message]) -> Iterator[Json]:
        """Yield the history in this format.

        A tool message holds only text, so the images of a round of calls follow it as the user's.
        """
        images: list[Json] = []
        for message in (*messages, None):
            if images and not isinstance(message, Result):
                text = message.text if isinstance(message, Said) else "The images of the results above."
                yield {"role": "user", "content": [*images, {"type": "text", "text": text}]}
                images = []
                if isinstance(message, Said):
                    continue
            if message:
                yield self._message(message)
            if isinstance(message, Result):
                for kind, data in map(picture, message.images):
                    images.append({"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}})

    def _message(self, message: Message) -> Json:
        match message:
            case Said(text):
                return {"role": "user", "content": text}
            case Result(call, text):
                return {"role": "tool", "tool_call_id": self._id(call), "content": text}
            case Reply(text, calls):
                own = message.model == self.model and UNBOUND not in self._wants
                sent: Json = {"role": "assistant", "content": text or (None if calls else "(no reply)")}
                if calls:
                    sent["tool_calls"] = [self._call(call) | (call.replay if own else {}) for call in calls]
                    if "thought_signature" in self._wants:
                        sent["tool_calls"][0].setdefault("extra_content", FOREIGN_CALL)
                if "reasoning_content" in self._wants:
                    sent["reasoning_content"] = ""
                return sent | {name: value for name, value in message.replay.items() if own and name in REASONING}

    def _call(self, call: Call) -> Json:
        function = {"name": name_of(call), "arguments": call.arguments if arguments_of(call) else "{}"}
        return {"id": self._id(call.id), "type": "function", "function": function}

    def _id(self, call_id: str) -> str:
        if "length of 9" in self._wants and not (len(call_id) == 9 and call_id.isalnum()):
            return portable(f":{call_id}")
        return call_id if len(call_id) <= 40 else portable(call_id)

    def adapt(self, request: Request, complaint: str) -> None:
        self._wants |= {want for want in WANTS if want in complaint}

    def check_reply(self, request: Request, reply: Reply) -> None:
        if "reasoning_content" in reply.replay:
            self._wants.add("reasoning_content")
        if (self.settings.provider == "ollama" or ":11434" in self.base_url) and _was_cut(request, reply):
            raise Misconfigured(say("ollama_cuts", tokens=reply.usage.input))

    async def decode(self, request: Request, events: AsyncIterator[Json], draft: Draft) -> Reply | None:
        stream = _Stream()
        async for event in events:
            if text := stream.add(event):
                draft.append(text)
        if stream.finish == "content_filter":
            raise ModelError(say("model_filtered"))
        return None if stream.finish in BROKEN_OFF else stream.reply(self.model)


@dataclass
class _Fragments:
    """A tool call, as far as it has come."""

    id: str
    index: int | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    replay: Json = field(default_factory=dict)


@dataclass
class _Stream:
    """A reply, as far as it has come."""

    text: list[str] = field(default_factory=list)
    reasoning: dict[str, list[str]] = field(default_factory=dict)
    details: list[Json] = field(default_factory=list)
    calls: list[_Fragments] = field(default_factory=list)
    usage: Usage = field(default_factory=Usage)
    finish: str | None = None

    def add(self, chunk: Json) -> str:
        """Take in one chunk, and return the text that it brought."""
        if usage := chunk.get("usage"):
            details = usage.get("prompt_tokens_details") or {}
            cached = details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens")
            self.usage = Usage(usage.get("prompt_tokens") or 0, cached or 0, usage.get("completion_tokens") or 0)
        choice = (chunk.get("choices") or [{}])[0]
        delta = choice.get("delta") or {}
        self.finish = choice.get("finish_reason") or self.finish
        for name in ("reasoning_content", "reasoning"):
            if delta.get(name) is not None:
                self.reasoning.setdefault(name, []).append(delta[name])
        self.details += delta.get("reasoning_details") or []
        for fragment in delta.get("tool_calls") or []:
            call = self._call_of(fragment)
            function = fragment.get("function") or {}
            call.name = call.name or function.get("name") or ""
            call.arguments.append(function.get("arguments") or "")
            if extra := fragment.get("extra_content"):
                call.replay["extra_content"] = extra
        self.text.append(delta.get("content") or delta.get("refusal") or "")
        return self.text[-1]

    def _call_of(self, fragment: Json) -> _Fragments:
        """Return the call that a fragment belongs to, which may be a new one.

        Servers drop or repeat both `id` and `index`, so a call goes on only if neither says otherwise.
        """
        call_id = fragment.get("id") or ""
        index = fragment.get("index")
        named = bool((fragment.get("function") or {}).get("name"))
        for call in reversed(self.calls):
            if call_id in ("", call.id) and index in (None, call.index):
                if named and call.name and _is_whole("".join(call.arguments)):
                    break
                return call
        if self.calls and not call_id and not named:
            return self.calls[-1]
        self.calls.append(_Fragments(call_id, index))
        return self.calls[-1]

    def reply(self, model: str) -> Reply:
        replay: Json = {name: "".join(pieces) for name, pieces in self.reasoning.items()}
        if self.details:
            replay["reasoning_details"] = list(_joined(self.details))
        calls = tuple(Call(call.id, call.name, "".join(call.arguments), call.replay) for call in self.calls)
        return Reply("".join(self.text), calls, self.usage, model, replay, cut=self.finish == "length")


def _was_cut(request: Request, reply: Reply) -> bool:
    """Whether Ollama has dropped old messages from the prompt, which it does without a word.

    Its count of tokens then falls though the prompt grew, or is far too low.
    """
    if not (counted := reply.usage.input) or any(isinstance(m, Result) and m.images for m in request.messages):
        return False
    replies = [m for m in request.messages if isinstance(m, Reply)] or [Reply()]
    # A chat template may leave reasoning out: all of it, or what came before the user last spoke.
    thoughts = [len(msgspec.json.encode(m.replay)) if m.replay else 0 for m in replies]
    before = replies[-1]
    forgets = any(thoughts) and isinstance(request.messages[-1], Said)
    grown = before.model == reply.model and reply.asked_bytes - thoughts[-1] > before.asked_bytes + 1000
    fell = grown and not forgets and counted <= before.usage.input
    return fell or counted * MOST_BYTES_PER_TOKEN < reply.asked_bytes - sum(thoughts)


def _joined(details: list[Json]) -> Iterator[Json]:
    """Join the pieces in which OpenRouter streams a block of reasoning. Its signature holds only for the whole."""
    for (kind, _), group in itertools.groupby(details, lambda piece: (piece.get("type"), piece.get("index"))):
        pieces = list(group)
        if name := {"reasoning.text": "text", "reasoning.summary": "summary"}.get(kind or ""):
            whole = {key: value for piece in pieces for key, value in piece.items() if value not in (None, "")}
            pieces = [whole | {name: "".join(piece.get(name) or "" for piece in pieces)}]
        yield from pieces


def _is_whole(arguments: str) -> bool:
    try:
        decode_json(arguments, dict)
    except ValueError:
        return False
    return True
