"""OpenAI's Responses format, which its newer reasoning models need for tools. Nothing is stored on the server."""

from collections.abc import AsyncIterator, Iterator

import msgspec

from athlete.models.base import Call, Draft, Json, Message, ModelError, Reply, Request, Result, Said, Usage
from athlete.models.wire import Wire, name_of, picture, portable
from athlete.settings.language import say


class Responses(Wire):
    """A model behind `/responses`."""

    path = "/responses"
    _sends_reasoning = True

    def encode(self, request: Request) -> Json:
        body: Json = {
            "model": self.model,
            "instructions": request.system,
            "input": [item for message in request.messages for item in self._items(message)],
            "stream": True,
            "store": False,
        }
        if request.tools:  # strict, the default here, would make every parameter required
            body["tools"] = [
                msgspec.structs.asdict(tool) | {"type": "function", "strict": False} for tool in request.tools
            ]
        if self._sends_reasoning:
            body["include"] = ["reasoning.encrypted_content"]
        if self.settings.output_tokens:
            body["max_output_tokens"] = self.settings.output_tokens
        return body

    def adapt(self, request: Request, complaint: str) -> None:
        """Stop sending encrypted reasoning if it is refused, as by another account, or a model without reasoning."""
        if "encrypted" in complaint.lower():
            self._sends_reasoning = False

    def _items(self, message: Message) -> Iterator[Json]:
        match message:
            case Said(text):
                yield {"role": "user", "content": text}
            case Result(call, text, _, images):
                shown = [
                    {"type": "input_image", "image_url": f"data:{k};base64,{data}"} for k, data in map(picture, images)
                ]
                output = [{"type": "input_text", "text": text}, *shown] if shown else text
                yield {"type": "function_call_output", "call_id": portable(call), "output": output}
            case Reply(text, calls):
                layout: list[Json] = []
                if text or not calls:
                    layout.append({"role": "assistant", "content": text or "(no reply)"})
                layout += [{"type": "function_call"} for _ in calls]
                if self._sends_reasoning and message.model == self.model and (text or calls):
                    layout = message.replay.get("items", layout)
                made = (
                    {"call_id": portable(c.id), "name": name_of(c), "arguments": c.arguments or "{}"} for c in calls
                )
                for item in layout:
                    yield item | next(made) if item.get("type") == "function_call" else item

    async def decode(self, request: Request, events: AsyncIterator[Json], draft: Draft) -> Reply | None:
        items: list[Json] = []
        ended: Json | None = None
        async for event in events:
            match event:
                case {"type": "response.output_text.delta", "delta": text}:
                    draft.append(text)
                case {"type": "response.output_item.done", "item": item}:
                    items.append(item)
                case {"type": "response.completed" | "response.incomplete", "response": response}:
                    ended = response
                case {"type": "response.failed", "response": {"error": error}} | ({"type": "error"} as error):
                    raise self.mid_stream(error)
        if ended is None:
            return None
        reason = (ended.get("incomplete_details") or {}).get("reason")
        if reason == "content_filter":
            raise ModelError(say("model_filtered"))
        return self._reply(items or ended.get("output") or [], ended.get("usage") or {}, cut=bool(reason))

    def _reply(self, items: list[Json], usage: Json, cut: bool) -> Reply:
        parts = [part for item in items if item["type"] == "message" for part in item["content"]]
        text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
        calls = tuple(Call(i["call_id"], i["name"], i["arguments"]) for i in items if i["type"] == "function_call")
        cached = (usage.get("input_tokens_details") or {}).get("cached_tokens") or 0
        spent = Usage(usage.get("input_tokens") or 0, cached, usage.get("output_tokens") or 0)
        layout: list[Json] = []  # the order of the items, with only a place for each call
        for item in items:
            if item["type"] == "function_call":
                layout.append({name: item[name] for name in ("type", "id") if name in item})
            else:
                layout.append(item)
        whole = not cut and all(item.get("encrypted_content") for item in items if item["type"] == "reasoning")
        return Reply(text, calls, spent, self.model, {"items": layout} if whole else {}, cut)
