"""A scripted model behind all three APIs. It refuses what the strictest real servers refuse."""

import inspect
import itertools
import json
import re

from aiohttp import web

from tests.standins.formats import Messages, Responses, events
from tests.standins.server import Server

KEY = "sk-test-0123456789abcdef0123456789"


def call(tool, /, **arguments):
    return tool, arguments


def stream(*chunks, done=True):
    text = "".join(f"data: {json.dumps(chunk, ensure_ascii=False)}\n\n" for chunk in chunks)
    return web.Response(text=text + "data: [DONE]\n\n" * done, content_type="text/event-stream")


def delta(finish=None, **fields):
    head = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "test-model"}
    return head | {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


def refusal(status, message, headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


class Asked:
    """One request, in the Chat Completions form. `sent` is what really came."""

    def __init__(self, body, sent, request):
        self.body, self.sent, self.request, self.messages = body, sent, request, body["messages"]
        self.text = json.dumps(sent, ensure_ascii=False)
        self.tokens = len(self.text.encode()) // 4
        self.tools = [tool["function"]["name"] for tool in body.get("tools", [])]
        self.results = [message["content"] for message in self.messages if message["role"] == "tool"]
        self.last = self.messages[-1]["content"]
        self.step = sum(message["role"] == "assistant" for message in self.messages)


class Model(Server):
    """A move is an answer, a call, a list of calls, a whole response, or a function from the request to one of these.

    The move follows from the number of replies in the history, so a script holds across restarts. The last repeats.
    """

    def __init__(self):
        super().__init__()
        self.moves, self.asked, self.setbacks = ["Okay!"], [], []
        self.wrong_keys = self.overflows = 0
        self.window = 10**9
        self._ids = itertools.count()

    def script(self, *moves):
        self.moves = moves

    async def handle(self, request):
        form = {each.path: each for each in (Chat, Messages, Responses)}.get(request.path)
        if not form or request.method != "POST":
            return refusal(404, "Not found")
        if form.key(request.headers) != KEY:
            self.wrong_keys += 1
            return refusal(401, f"Incorrect API key provided: {form.key(request.headers)}")
        body = await request.json()
        try:
            asked = Asked(checked(form, body), body, request)
        except (AssertionError, LookupError) as fault:
            self.faults.append(repr(fault))
            return refusal(400, str(fault), type="invalid_request_error")
        if asked.tokens > self.window:
            self.overflows += 1
            return refusal(400, f"This model's maximum context length is {self.window} tokens.")
        self.asked.append(asked)
        move = self.setbacks.pop(0) if self.setbacks else self.moves[min(asked.step, len(self.moves) - 1)]
        move = move(asked) if callable(move) else move
        move = await move if inspect.isawaitable(move) else move
        if isinstance(move, web.StreamResponse):
            return move
        text, made = (move, []) if isinstance(move, str) else ("", move if isinstance(move, list) else [move])
        calls = [(f"call_{next(self._ids)}", name, a if isinstance(a, str) else json.dumps(a)) for name, a in made]
        return (stream if form is Chat else events)(*form.reply(body, text, calls, asked.tokens))


class Chat:
    path = "/v1/chat/completions"
    key = Responses.key

    @staticmethod
    def as_chat(body):
        return body

    @staticmethod
    def reply(body, text, calls, tokens, stop=None):
        yield delta(role="assistant")
        yield from (delta(content=half) for half in (text[: len(text) // 2], text[len(text) // 2 :]))
        for index, (call_id, name, arguments) in enumerate(calls):
            head = {"index": index, "id": call_id, "type": "function"}
            yield delta(tool_calls=[head | {"function": {"name": name, "arguments": arguments[:5]}}])
            yield delta(tool_calls=[{"index": index, "function": {"arguments": arguments[5:]}}])
        yield delta(stop or ("tool_calls" if calls else "stop"))
        if body.get("stream_options", {}).get("include_usage"):
            usage = {"prompt_tokens": tokens, "completion_tokens": 10, "total_tokens": tokens + 10}
            yield delta() | {"choices": [], "usage": usage | {"prompt_tokens_details": {"cached_tokens": 20}}}


def checked(form, body):
    chat = form.as_chat(body)
    assert not (fault := next(broken_rules(chat), None)), fault
    return chat


def broken_rules(body):
    if not (body.get("stream") and body.get("model")) or body.get("tools") == []:
        yield "stream, model or tools is wrong"
    for tool in body.get("tools", []):
        function = tool["function"]
        if not re.fullmatch(r"[\w-]{1,64}", function["name"], re.ASCII) or function["parameters"]["type"] != "object":
            yield f"bad tool {function['name']}"
    waiting, ids, previous = [], set(), None
    for message in body["messages"]:
        role = message["role"]
        if role == "tool":
            if message["tool_call_id"] not in waiting or not isinstance(message["content"], str):
                yield "a tool message answers no call, or is not text"
            waiting = [each for each in waiting if each != message["tool_call_id"]]
        elif waiting or role == previous:
            yield f"calls {waiting} have no result, or two {role} messages follow each other"
        if not (message["content"] or message.get("tool_calls")):
            yield f"an empty {role} message"
        for made in message.get("tool_calls", []):
            if not made["id"] or made["id"] in ids or not isinstance(json.loads(made["function"]["arguments"]), dict):
                yield "a call's id is missing or repeated, or its arguments are no object"
            if not re.fullmatch(r"[\w-]{1,64}", made["function"]["name"], re.ASCII):
                yield "a call's name is not allowed"
            ids.add(made["id"])
            waiting.append(made["id"])
        previous = role
    if waiting or previous == "assistant":
        yield "the history ends in the model's own turn"
