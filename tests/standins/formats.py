"""Anthropic's Messages and OpenAI's Responses, as their servers check and stream them. Both models think."""

import hashlib
import json
import re

from aiohttp import web


def events(*stream):
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in stream)
    return web.Response(text=text, content_type="text/event-stream")


def _signature(body, turns):
    """A thinking block is bound to the model, the system prompt, the tools and every turn before it."""
    text = json.dumps([body["model"], body["system"], body.get("tools"), turns], sort_keys=True)
    return hashlib.sha256(text.replace('"cache_control": {"type": "ephemeral"}, ', "").encode()).hexdigest()


class Messages:
    path = "/v1/messages"

    @staticmethod
    def key(headers):
        return headers.get("anthropic-version") and headers.get("x-api-key")

    @staticmethod
    def as_chat(body):
        """The same request in the Chat Completions form. Raises AssertionError where the API would answer 400."""
        assert body["max_tokens"] > 0 and json.dumps(body).count('"cache_control"') <= 4
        messages = [{"role": "system", "content": body["system"][0]["text"]}]
        for at, turn in enumerate(body["messages"]):
            blocks, kinds = turn["content"], [block["type"] for block in turn["content"]]
            assert blocks and all(block["text"].strip() for block in blocks if block["type"] == "text"), "empty text"
            for block in blocks:
                if block["type"] == "thinking":
                    assert block["signature"] == _signature(body, body["messages"][:at]), (
                        "bound to a different conversation"
                    )
            text = "".join(block["text"] for block in blocks if block["type"] == "text")
            if turn["role"] == "assistant":
                uses = [block for block in blocks if block["type"] == "tool_use"]
                assert all(re.fullmatch(r"[\w-]+", use["id"], re.ASCII) for use in uses), "bad tool_use id"
                calls = [
                    {"id": use["id"], "function": {"name": use["name"], "arguments": json.dumps(use["input"])}}
                    for use in uses
                ]
                messages.append({"role": "assistant", "content": text, "tool_calls": calls})
                continue
            assert kinds == sorted(kinds, key=lambda kind: kind != "tool_result"), "results must come first"
            results = blocks[: kinds.count("tool_result")]
            assert all(result["content"][0]["text"].strip() for result in results), "empty text"
            images = [part["source"] for result in results for part in result["content"] if part["type"] == "image"]
            assert all(re.fullmatch("image/(jpeg|png|gif|webp)", image["media_type"]) for image in images), "bad image"
            messages += [
                {"role": "tool", "tool_call_id": b["tool_use_id"], "content": b["content"][0]["text"]} for b in results
            ]
            messages += [{"role": "user", "content": text}] if text else []
        tools = [{"function": {"name": t["name"], "parameters": t["input_schema"]}} for t in body.get("tools", [])]
        return body | {"messages": messages} | ({"tools": tools} if "tools" in body else {})

    @staticmethod
    def reply(body, text, calls, tokens, stop=None):
        usage = {"input_tokens": tokens - 30, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 10}
        head = {"id": "msg_1", "type": "message", "role": "assistant", "model": body["model"], "content": []}
        signed = {"type": "signature_delta", "signature": _signature(body, body["messages"])}
        blocks = [
            (
                {"type": "thinking", "thinking": "", "signature": ""},
                [{"type": "thinking_delta", "thinking": "Hm."}, signed],
            )
        ]
        if text:
            blocks.append(
                ({"type": "text", "text": ""}, [{"type": "text_delta", "text": t} for t in (text[:3], text[3:])])
            )
        for call_id, name, arguments in calls:
            halves = [] if arguments == "{}" else [arguments[:5], arguments[5:]]
            use = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
            blocks.append((use, [{"type": "input_json_delta", "partial_json": half} for half in halves]))
        stream = [
            {"type": "message_start", "message": head | {"usage": usage | {"output_tokens": 1}}},
            {"type": "ping"},
        ]
        for index, (block, deltas) in enumerate(blocks):
            stream.append({"type": "content_block_start", "index": index, "content_block": block})
            stream += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            stream.append({"type": "content_block_stop", "index": index})
        ending = {"stop_reason": stop or ("tool_use" if calls else "end_turn"), "stop_sequence": None}
        return [
            *stream,
            {"type": "message_delta", "delta": ending, "usage": {"output_tokens": 10}},
            {"type": "message_stop"},
        ]


class Responses:
    path = "/v1/responses"

    @staticmethod
    def key(headers):
        return headers.get("Authorization", "").removeprefix("Bearer ")

    @staticmethod
    def as_chat(body):
        assert body["store"] is False and all(tool["strict"] is False for tool in body.get("tools", []))
        messages, previous = [{"role": "system", "content": body["instructions"]}], {}
        for item in body["input"]:
            kind = item.get("type", "message")
            if previous.get("type") == "reasoning":
                assert item.get("id"), "a reasoning item was provided without its required following item"
            if kind == "reasoning":
                assert item["encrypted_content"] == f"sealed for {body['model']}", "could not be verified"
            elif kind == "function_call_output":
                output = item["output"] if isinstance(item["output"], str) else item["output"][0]["text"]
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": output})
            elif kind == "function_call":
                assert "id" not in item or "id" in previous, "a call was provided without its required reasoning item"
                if messages[-1]["role"] != "assistant":
                    messages.append({"role": "assistant", "content": ""})
                messages[-1].setdefault("tool_calls", []).append(
                    {"id": item["call_id"], "function": {"name": item["name"], "arguments": "{}"}}
                )
            else:
                text = item["content"] if isinstance(item["content"], str) else item["content"][0]["text"]
                messages.append({"role": item["role"], "content": text})
            previous = item
        return (
            body
            | {"messages": messages}
            | ({"tools": [{"function": t} for t in body["tools"]]} if "tools" in body else {})
        )

    @staticmethod
    def reply(body, text, calls, tokens, stop=None):
        sealed = f"sealed for {body['model']}" if "reasoning.encrypted_content" in body.get("include", []) else None
        items = [{"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": sealed}]
        part = {"type": "output_text", "text": text, "annotations": []}
        if text:
            items.append(
                {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]}
            )
        items += [
            {"type": "function_call", "id": f"fc_{i}", "call_id": i, "name": n, "arguments": a} for i, n, a in calls
        ]
        head = {"id": "resp_1", "object": "response", "created_at": 1, "model": body["model"], "output": []}
        stream = [{"type": "response.created", "response": head | {"status": "in_progress"}}]
        for index, item in enumerate(items):
            at = {"output_index": index, "item_id": item["id"], "content_index": 0}
            stream.append({"type": "response.output_item.added", "item": item | {"content": []}} | at)
            if item["type"] == "message":
                stream.append({"type": "response.content_part.added", "part": part | {"text": ""}} | at)
                stream.append({"type": "response.output_text.delta", "delta": text, "logprobs": []} | at)
            stream.append({"type": "response.output_item.done", "item": item} | at)
        usage = {"input_tokens": tokens, "input_tokens_details": {"cached_tokens": 20}, "output_tokens": 10}
        status = "incomplete" if stop else "completed"
        whole = head | {
            "status": status,
            "output": items,
            "usage": usage,
            "incomplete_details": stop and {"reason": stop},
        }
        stream.append({"type": f"response.{status}", "response": whole})
        return [event | {"sequence_number": number} for number, event in enumerate(stream)]
