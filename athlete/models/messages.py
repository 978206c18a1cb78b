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
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.path = "/messages" if self.base_url.endswith("/v1") else "/v1/messages"
        self._void: set[str] = set()

    def headers(self) -> dict[str, str]:
        return {"anthropic-version": VERSION} | ({"x-api-key": key} if (key := self.settings.api_key) else {})

    def encode(self, request: Request) -> Json:
        tools = [{"name": t.name, "description": t.description, "input_schema": t.parameters} for t in request.tools]
        turns, _ = self._turns(request)
        # The turn before is marked too: the cache looks back only 20 blocks, and one round can add more.
        for turn in [turn for turn in turns if turn["role"] == "user"][-2:]:
            turn["content"][-1] |= CACHED
        return {
            "model": self.model,
            "max_tokens": self.settings.output_tokens or MOST_OUTPUT,
            "system": [{"type": "text", "text": request.system} | CACHED],
            "messages": turns,
            "stream": True,
        } | ({"tools": tools} if tools else {})

    def _turns(self, request: Request) -> tuple[list[Json], str]:
        """The history, and its digest. A thinking block is bound to all that came before it, so it is sent only
        while that is unchanged: not after a compaction, a new tool or another model."""
        before = hashlib.sha256(msgspec.json.encode([self.model, request.system, request.tools]))
        turns: list[Json] = []
        for message in request.messages:
            role, binding = "assistant" if isinstance(message, Reply) else "user", before.hexdigest()
            blocks = list(_blocks(message, "" if binding in self._void else binding))
            before.update(msgspec.json.encode(blocks))
            if turns and turns[-1]["role"] == role:
                turns[-1]["content"] += blocks
            else:
                turns.append({"role": role, "content": blocks})
        return turns, before.hexdigest()

    def adapt(self, request: Request, complaint: str) -> None:
        """If the server finds fault with thinking all the same, none from before is sent again."""
        if "thinking" in complaint or "different conversation" in complaint:
            replays = (message.replay for message in request.messages if isinstance(message, Reply))
            self._void |= {replay["binding"] for replay in replays if "binding" in replay}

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
                        draft += [delta[name]] if name == "text" else []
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
        uses = [block for block in blocks if block["type"] == "tool_use"]
        calls = [
            Call(b["id"], b["name"], b.get("partial_json") or msgspec.json.encode(b["input"]).decode()) for b in uses
        ]
        cached = usage.get("cache_read_input_tokens") or 0
        read = (usage.get("input_tokens") or 0) + (usage.get("cache_creation_input_tokens") or 0) + cached
        replay = {}
        if any(block["type"] in THINKING for block in blocks):
            layout = [{"type": "tool_use"} if block["type"] == "tool_use" else block for block in blocks]
            replay = {"binding": self._turns(request)[1], "blocks": layout}
        text = "".join(block["text"] for block in blocks if block["type"] == "text")
        return Reply(text, tuple(calls), Usage(read, cached, usage.get("output_tokens") or 0), self.model, replay, cut)


def _blocks(message: Message, binding: str) -> Iterator[Json]:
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
            layout = [{"type": "text", "text": text}, *[{"type": "tool_use"}] * len(calls)]
            if message.replay.get("binding") == binding:
                layout = message.replay["blocks"]
            layout = [block for block in layout if block["type"] != "text" or block["text"].strip()]
            yield from (next(uses) if block["type"] == "tool_use" else block for block in layout)
            if not calls and not text.strip():
                yield {"type": "text", "text": "(no reply)"}
