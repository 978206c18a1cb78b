"""Anthropic's Messages format, with prompt caching and thinking blocks."""

import hashlib
from collections.abc import AsyncIterator, Iterator

import msgspec

from athlete.models.base import Call, Draft, Json, Message, ModelError, Overflow, Reply, Request, Result, Said, Usage
from athlete.models.wire import Wire, arguments_of, name_of, picture, portable
from athlete.settings.language import say
from athlete.settings.schema import Settings

VERSION = "2023-06-01"  # the one that compatible gateways know too
MOST_OUTPUT = 32_000
THINKING = ("thinking", "redacted_thinking")
DELTAS = {"text_delta": "text", "thinking_delta": "thinking", "signature_delta": "signature"}
CACHED = {"cache_control": {"type": "ephemeral"}}


class Messages(Wire):
    """A model behind `/v1/messages`."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.path = "/messages" if self.base_url.endswith("/v1") else "/v1/messages"
        self._refused_bindings: set[str] = set()

    def headers(self) -> dict[str, str]:
        headers = {"anthropic-version": VERSION}
        if self.settings.api_key:
            headers["x-api-key"] = self.settings.api_key
        return headers

    def encode(self, request: Request) -> Json:
        tools = [{"name": t.name, "description": t.description, "input_schema": t.parameters} for t in request.tools]
        turns, _ = self._turns(request)
        # The turn before is marked too: the cache looks back only 20 blocks, and one round can add more.
        for turn in [turn for turn in turns if turn["role"] == "user"][-2:]:
            turn["content"][-1] |= CACHED
        body: Json = {
            "model": self.model,
            "max_tokens": self.settings.output_tokens or MOST_OUTPUT,
            "system": [{"type": "text", "text": request.system} | CACHED],
            "messages": turns,
            "stream": True,
        }
        if tools:
            body["tools"] = tools
        return body

    def _turns(self, request: Request) -> tuple[list[Json], str]:
        """Return the history in this format, and its digest.

        A thinking block is bound to all that came before it, so it is sent only while that is unchanged: not after a
        compaction, a new tool or another model.
        """
        before = hashlib.sha256(msgspec.json.encode([self.model, request.system, request.tools]))
        turns: list[Json] = []
        for message in request.messages:
            role = "assistant" if isinstance(message, Reply) else "user"
            binding = before.hexdigest()
            blocks = list(_blocks(message, "" if binding in self._refused_bindings else binding))
            before.update(msgspec.json.encode(blocks))
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] += blocks
            else:
                turns.append({"role": role, "content": blocks})
        return turns, before.hexdigest()

    def adapt(self, request: Request, complaint: str) -> None:
        """Stop sending the earlier thinking blocks, if the server finds fault with them."""
        if "thinking" in complaint or "different conversation" in complaint:
            replays = (message.replay for message in request.messages if isinstance(message, Reply))
            self._refused_bindings |= {replay["binding"] for replay in replays if "binding" in replay}

    async def decode(self, request: Request, events: AsyncIterator[Json], draft: Draft) -> Reply | None:
        blocks: dict[int, Json] = {}
        pieces: dict[tuple[int, str], list[str]] = {}
        usage: Json = {}
        stop = None
        async for event in events:
            match event:
                case {"type": "message_start", "message": message}:
                    usage = message.get("usage") or {}
                case {"type": "content_block_start", "index": index, "content_block": block}:
                    blocks[index] = block
                case {"type": "content_block_delta", "index": index, "delta": delta}:
                    if (name := DELTAS.get(delta["type"], "partial_json")) in delta:
                        pieces.setdefault((index, name), []).append(delta[name])
                        if name == "text":
                            draft.append(delta[name])
                case {"type": "message_delta", "delta": delta}:
                    stop = delta.get("stop_reason")
                    usage |= {name: count for name, count in (event.get("usage") or {}).items() if count}
        for (index, name), parts in pieces.items():
            blocks[index][name] = blocks[index].get(name, "") + "".join(parts)
        if stop == "refusal":
            raise ModelError(say("model_filtered"))
        if stop == "model_context_window_exceeded":
            raise Overflow(say("model_overflow"))
        if stop in (None, "schema_enforcement_failed"):
            return None
        return self._reply(request, list(blocks.values()), usage, cut=stop in ("max_tokens", "pause_turn"))

    def _reply(self, request: Request, blocks: list[Json], usage: Json, cut: bool) -> Reply:
        calls = []
        for block in blocks:
            if block["type"] == "tool_use":
                arguments = block.get("partial_json") or msgspec.json.encode(block["input"]).decode()
                calls.append(Call(block["id"], block["name"], arguments))
        cached = usage.get("cache_read_input_tokens") or 0
        read = (usage.get("input_tokens") or 0) + (usage.get("cache_creation_input_tokens") or 0) + cached
        replay = {}
        if any(block["type"] in THINKING for block in blocks):
            layout = [{"type": "tool_use"} if block["type"] == "tool_use" else block for block in blocks]
            replay = {"binding": self._turns(request)[1], "blocks": layout}
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        return Reply(text, tuple(calls), Usage(read, cached, usage.get("output_tokens") or 0), self.model, replay, cut)


def _blocks(message: Message, binding: str) -> Iterator[Json]:
    """Yield a message's content blocks.

    A reply's thinking is among them only if it is bound to the digest `binding`.
    """
    match message:
        case Said(text):
            yield {"type": "text", "text": text}
        case Result(call, text, error, images):
            sources = [{"type": "base64", "media_type": kind, "data": data} for kind, data in map(picture, images)]
            text = text if text.strip() else "(only white space)"
            content = [{"type": "text", "text": text}, *({"type": "image", "source": each} for each in sources)]
            yield {"type": "tool_result", "tool_use_id": portable(call), "content": content, "is_error": error}
        case Reply(text, calls):
            uses = (
                {"type": "tool_use", "id": portable(c.id), "name": name_of(c), "input": arguments_of(c)} for c in calls
            )
            layout = [{"type": "text", "text": text}, *({"type": "tool_use"} for _ in calls)]
            if message.replay.get("binding") == binding:
                layout = message.replay["blocks"]
            layout = [block for block in layout if block["type"] != "text" or block["text"].strip()]
            for block in layout:
                yield next(uses) if block["type"] == "tool_use" else block
            if not calls and not text.strip():
                yield {"type": "text", "text": "(no reply)"}
