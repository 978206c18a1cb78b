"""What all wire formats share: one streamed POST, its errors, and when to try again."""

import base64
import contextlib
import functools
import hashlib
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from pathlib import Path

import aiohttp
import msgspec

from athlete.models.base import (
    Call,
    Draft,
    Json,
    Misconfigured,
    ModelError,
    Overflow,
    Refused,
    Reply,
    Request,
    Result,
    TransientModelError,
    Usage,
    decode_json,
)
from athlete.models.complaints import message_of, retry_after, status_of
from athlete.net.clients import cause_of, client_for, failures
from athlete.retry import RetryPolicy
from athlete.settings.language import say
from athlete.settings.schema import Settings

log = logging.getLogger(__name__)

RETRY = RetryPolicy((0.5, 1, 2, 4), tries=5, longest_wait=120)
SILENCE = 600  # a local model can read a long prompt for minutes before its first word
UNSEEN_INPUT = 50_000  # tokens beyond one for each byte: a gateway's own prompt, or a small image counted dearly
LONGEST_OUTPUT = 400_000  # tokens, with reasoning that is not shown
OVERFLOW = re.compile(
    "context_length_exceeded|exceeds the context window|maximum context length is|prompt is too long"
    "|input token count.*exceeds the maximum|exceed_context_size_error|exceed context limit"
    "|exceeded model token limit|Range of input length|Prompt exceeds max length"
)
UNFIT_FOR_NAMES = re.compile(r"[^\w-]", re.ASCII)
BILLING = ("insufficient_quota", "enforced_spend_limit_reached", "credit balance is too low")


class Wire(ABC):
    """A model behind a server that streams its reply as server-sent events."""

    path: str

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.base_url = settings.base_url
        self.model = settings.model
        self.sees = settings.vision != "off"
        self._client = client_for(self.base_url, patience=SILENCE)

    @abstractmethod
    def encode(self, request: Request) -> Json:
        """Return the body of a request in this format."""

    @abstractmethod
    async def decode(self, request: Request, events: AsyncIterator[Json], draft: Draft) -> Reply | None:
        """Read the streamed events into a reply. Returns None if the stream ended before the reply did."""

    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if (key := self.settings.api_key) else {}

    @abstractmethod
    def adapt(self, request: Request, complaint: str) -> None:
        """Learn from a refusal how this server wants its requests."""

    async def complete(self, request: Request, draft: Draft) -> Reply:
        """Return one whole reply. If the server refuses images, ask again without them.

        No API tells whether a model can see, so it is taken to until it works only without the images.
        """
        if not any(isinstance(message, Result) and message.images for message in request.messages):
            return await self._retrying(request, draft)
        if self.sees:
            with contextlib.suppress(Refused):
                return await self._retrying(request, draft)
        blind = [msgspec.structs.replace(m, images=()) if isinstance(m, Result) else m for m in request.messages]
        reply = await self._retrying(msgspec.structs.replace(request, messages=blind), draft)
        self.sees = False
        return reply

    async def _retrying(self, request: Request, draft: Draft) -> Reply:
        return await RETRY.run(
            lambda: self._adapting(request, draft),
            lambda error: isinstance(error, TransientModelError),
            lambda error, *_: log.info("asking the model again: %s", error),
        )

    async def _adapting(self, request: Request, draft: Draft) -> Reply:
        """Send a request, and again in a new form as long as each refusal teaches something about the server."""
        while True:
            body = msgspec.json.encode(self.encode(request))
            try:
                return await self._attempt(request, body, draft)
            except Refused as refusal:
                self.adapt(request, str(refusal))
                if msgspec.json.encode(self.encode(request)) == body:  # nor has another session learnt anything new
                    raise

    async def _attempt(self, request: Request, body: bytes, draft: Draft) -> Reply:
        draft.clear()
        headers = {"Content-Type": "application/json"} | self.headers()
        try:
            async with self._client.post(self.base_url + self.path, data=body, headers=headers) as response:
                if response.status != 200:
                    raise self.refusal(response.status, await response.text(errors="replace"), response.headers)
                if response.content_type == "text/html":
                    raise Misconfigured(say("model_garbled", url=self.base_url))
                async with contextlib.aclosing(self._events(response)) as events:
                    reply = await self.decode(request, events, draft)
        except failures() as error:
            raise TransientModelError(say("model_unreachable", url=self.base_url, cause=cause_of(error))) from None
        except (ValueError, LookupError, TypeError, AttributeError):
            raise TransientModelError(say("model_garbled", url=self.base_url)) from None
        if reply is None:
            raise TransientModelError(say("model_cut", url=self.base_url))
        usage = reply.usage if _is_credible(reply.usage, len(body)) else Usage()
        reply = msgspec.structs.replace(reply, usage=usage, asked_bytes=len(body))
        self.check_reply(request, reply)
        return reply if reply.usage.input else msgspec.structs.replace(reply, usage=_guessed(request, reply))

    def check_reply(self, request: Request, reply: Reply) -> None:  # noqa: B027 - most formats have nothing to check
        """Learn from a whole reply, and raise ModelError if it cannot be trusted."""

    async def aclose(self) -> None:
        await self._client.close()

    def refusal(self, status: int, body: str, headers: Mapping[str, str]) -> ModelError:
        """Return the error that an HTTP status and its body stand for."""
        said = message_of(body)
        if status == 402 or any(marker in body for marker in BILLING):
            return ModelError(say("model_billing", said=said))
        if status == 413 or (status != 429 and OVERFLOW.search(body)):
            return Overflow(say("model_overflow"))
        if status in (401, 403):
            return Misconfigured(say("model_wrong_key" if self.settings.api_key else "no_key", said=said))
        if status in (404, 500) and "image input" in body:  # OpenRouter and llama.cpp, for a model that cannot see
            return Refused(say("model_refused", status=status, said=said))
        if status == 404:
            return Misconfigured(say("model_not_found", url=self.base_url, model=self.model, said=said))
        transient = status in (408, 409, 429) or status >= 500
        advice = headers.get("x-should-retry")
        if advice == "true" or (transient and advice != "false"):
            return TransientModelError(say("model_busy", status=status, said=said), retry_after(headers))
        return Refused(say("model_refused", status=status, said=said))

    def mid_stream(self, error: Json | str) -> ModelError:
        """Return the error that an event in the stream reports."""
        return self.refusal(status_of(error), msgspec.json.encode({"error": error}).decode(), {})

    async def _events(self, response: aiohttp.ClientResponse) -> AsyncGenerator[Json]:
        pending = bytearray()
        async for piece in response.content.iter_any():  # by line, aiohttp would refuse a long one
            pending += piece
            if b"\n" not in piece:
                continue
            *lines, pending = pending.split(b"\n")
            for line in lines:
                if line.startswith(b"data:") and (data := bytes(line[5:].strip())) not in (b"", b"[DONE]"):
                    event = decode_json(data)
                    if error := event.get("error"):
                        raise self.mid_stream(error)
                    yield event


@functools.lru_cache(maxsize=16)
def picture(path: str) -> tuple[str, str]:
    """Return an image's media type, and its bytes in base64."""
    data = Path(path).read_bytes()
    kind = "image/png" if data.startswith(b"\x89PNG") else "image/jpeg"
    return kind, base64.b64encode(data).decode()


def portable(call_id: str) -> str:
    """Return a call's id in a form that every server takes.

    One's ids, such as `list_dir:0`, may be refused by another.
    """
    if re.fullmatch(r"[\w-]{1,40}", call_id, re.ASCII):
        return call_id
    return hashlib.sha256(call_id.encode()).hexdigest()[:9]


def name_of(call: Call) -> str:
    """Return a call's tool name in a form that servers take. A made-up one could get the whole history refused."""
    return UNFIT_FOR_NAMES.sub("_", call.name)[:64] or "_"


def arguments_of(call: Call) -> Json:
    """Return a call's arguments, or none if they are no JSON object.

    Servers refuse a whole history for one such call.
    """
    try:
        return dict(decode_json(call.arguments, dict))
    except ValueError:
        return {}


def _is_credible(usage: Usage, asked_bytes: int) -> bool:
    """Whether these counts can be true. One that is not would use up a day's budget, or stand for a full context."""
    if not all(type(count) is int for count in msgspec.structs.astuple(usage)):
        return False
    return 0 <= usage.cached <= usage.input <= asked_bytes + UNSEEN_INPUT and 0 <= usage.output <= LONGEST_OUTPUT


def _guessed(request: Request, reply: Reply) -> Usage:
    """Estimate the tokens from sizes, so that the limits still hold with a server that counts none, or absurdly."""
    read, written = (len(msgspec.json.encode(each)) // 4 for each in (request, reply))
    return Usage(read, 0, written)
