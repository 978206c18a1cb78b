"""The Chat Completions format of OpenAI, which most servers speak."""

from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass, field

import msgspec

from athlete.models.base import Call, Draft, Json, Message, ModelError, Reply, Request, Result, Said, Usage
from athlete.models.wire import Wire, picture
from athlete.settings.language import say

BROKEN_OFF = (None, "error", "insufficient_system_resource", "aborted")


class ChatCompletions(Wire):
    path = "/chat/completions"

    def encode(self, request: Request) -> Json:
        body: Json = {
            "model": self.model,
            "messages": [{"role": "system", "content": request.system}, *self._messages(request.messages)],
            "stream": True,
            "stream_options": {"include_usage": True},
        }
        if request.tools:
            body["tools"] = [{"type": "function", "function": tool} for tool in request.tools]
        return body

    def _messages(self, messages: Sequence[Message]) -> Iterator[Json]:
        """A tool message holds only text, so the images of a round of calls follow it as the user's."""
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
            for kind, data in map(picture, message.images if isinstance(message, Result) else ()):
                images.append({"type": "image_url", "image_url": {"url": f"data:{kind};base64,{data}"}})

    def _message(self, message: Message) -> Json:
        match message:
            case Said(text):
                return {"role": "user", "content": text}
            case Result(call, text):
                return {"role": "tool", "tool_call_id": call, "content": text}
            case Reply(text, calls):
                own = message.model == self.model
                sent: Json = {"role": "assistant", "content": text or (None if calls else "(no reply)")}
                if calls:
                    sent["tool_calls"] = [_call(call) | (call.replay if own else {}) for call in calls]
                return sent | (message.replay if own else {})

    async def decode(self, events: AsyncIterator[Json], draft: Draft) -> Reply | None:
        stream = _Stream()
        async for event in events:
            if text := stream.add(event):
                draft.append(text)
        if stream.finish == "content_filter":
            raise ModelError(say("model_filtered"))
        return None if stream.finish in BROKEN_OFF else stream.reply(self.model)


def _call(call: Call) -> Json:
    # Servers that parse the history refuse all of it for one bad call.
    arguments = call.arguments if _is_whole(call.arguments) else "{}"
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


@dataclass
class _Fragments:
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
            call, function = self._call_of(fragment), fragment.get("function") or {}
            call.name = call.name or function.get("name") or ""
            call.arguments.append(function.get("arguments") or "")
            if extra := fragment.get("extra_content"):
                call.replay["extra_content"] = extra
        self.text.append(delta.get("content") or delta.get("refusal") or "")
        return self.text[-1]

    def _call_of(self, fragment: Json) -> _Fragments:
        """Servers drop or repeat both `id` and `index`, so a call goes on only if neither says otherwise."""
        call_id, index = fragment.get("id") or "", fragment.get("index")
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
            replay["reasoning_details"] = self.details
        calls = tuple(Call(call.id, call.name, "".join(call.arguments), call.replay) for call in self.calls)
        return Reply("".join(self.text), calls, self.usage, model, replay, cut=self.finish == "length")


def _is_whole(arguments: str) -> bool:
    try:
        msgspec.json.decode(arguments, type=dict)
    except ValueError:
        return False
    return True
