"""Finds the models within reach: providers whose key is in the environment, and local servers that answer."""

import asyncio
import os
import re

import msgspec
from msgspec import Struct, structs

from athlete.net.clients import client_for, failures
from athlete.settings.presets import PRESETS
from athlete.settings.schema import Settings

LLAMA = "llama.cpp"
LOCAL_SECONDS, LIST_SECONDS = 2, 10
NOT_FOR_CHAT = re.compile("embed|rerank|whisper|tts|audio|realtime|transcribe|image|dall-e|moderation", re.IGNORECASE)


class Offer(Struct, frozen=True):
    """A model server that `athlete init` can propose, with its key and its models."""

    name: str
    provider: str = ""
    base_url: str = ""
    api_key: str = ""
    key_variable: str = ""
    """The key is read from this variable at each start, so no copy of it is stored."""
    wire: str = ""
    models: tuple[str, ...] = ()
    present: bool = False
    """It is what the settings already say. They may be one project's, so they are not copied to the user's own."""

    @property
    def url(self) -> str:
        return (self.base_url or PRESETS[self.provider or "openai"].url).rstrip("/")

    def fields(self, model: str) -> dict[str, str]:
        """Return the settings to save for using a model on this server."""
        server = {"provider": self.provider, "base_url": self.base_url, "wire": self.wire}
        return server | {"api_key": self.api_key, "model": model}

    def settings(self, model: str) -> Settings:
        """Return settings with which a model on this server can be tried."""
        return structs.replace(Settings(), **self.fields(model))


class _Listed(Struct):
    id: str
    created: float | None = None


class _Listing(Struct):
    data: list[_Listed]


def named(name: str) -> Offer:
    """Return a provider or a local server, at the address that its own programs would use."""
    env = os.environ
    if name == "ollama":
        return Offer(name, name, local_url(env.get("OLLAMA_HOST", ""), "11434"))
    if name == LLAMA:
        url = local_url(env.get("LLAMA_ARG_HOST", ""), env.get("LLAMA_ARG_PORT") or "8080")
        return Offer(name, "", url, env.get("LLAMA_API_KEY", "").split(",")[0])
    variable = PRESETS[name].key_variable
    # A key that stands beside OPENAI_BASE_URL belongs to that server, and must not go to OpenAI.
    url, key = env.get(variable.replace("API_KEY", "BASE_URL"), "").strip(), env.get(variable, "").strip()
    return Offer(name, name, url, key, variable if key else "")


def requested(name: str) -> Offer:
    """Return a server as `named` does, but let Athlete's own variables win, as they will in every run."""
    offer = named(name)
    if key := os.environ.get("ATHLETE_API_KEY", "").strip():
        offer = structs.replace(offer, api_key=key, key_variable="ATHLETE_API_KEY")
    return structs.replace(offer, base_url=os.environ.get("ATHLETE_BASE_URL", "").strip() or offer.base_url)


def local_url(host: str, port: str) -> str:
    """Make an address of `HOST`, `HOST:PORT`, `:PORT` or a URL. One for every interface is reached by loopback."""
    host = host.strip().rstrip("/")
    if "://" in host:
        return f"{host}/v1"
    host = f"[{host}]" if host.count(":") > 1 and "[" not in host else host
    name, given = re.split(r":(?=\d+$)", host) if re.search(r":\d+$", host) else (host, port)
    name = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "[::]": "[::1]"}.get(name, name)
    return f"http://{name}:{given}/v1"


async def found() -> list[Offer]:
    """Return the providers that have a key, and the local servers that list models.

    No provider's key is sent anywhere before the user has chosen it.
    """
    keyed = [offer for offer in map(named, PRESETS) if offer.key_variable]
    local = await asyncio.gather(*(with_models(named(name), LOCAL_SECONDS) for name in ("ollama", LLAMA)))
    return [*keyed, *(offer for offer in local if offer.models)]


async def with_models(offer: Offer, seconds: float = LIST_SECONDS) -> Offer:
    """Add the server's chat models, the newest first. Not every server lists them, so a failure only adds none."""
    url, headers = offer.url, {"Authorization": f"Bearer {offer.api_key}"} if offer.api_key else {}
    if offer.provider == "anthropic":
        url = url.removesuffix("/v1") + "/v1"
        headers = {"x-api-key": offer.api_key, "anthropic-version": "2023-06-01"}
    try:
        async with (
            asyncio.timeout(seconds),
            client_for(offer.url, patience=seconds) as client,
            client.get(f"{url}/models", headers=headers, allow_redirects=False) as response,
        ):
            listed = msgspec.json.decode(await response.read(), type=_Listing).data
    except failures():
        return offer
    except ValueError:  # not an address, or not a list of models
        return offer
    names = (each.id for each in sorted(listed, key=lambda each: -(each.created or 0)))
    return structs.replace(offer, models=tuple(n for n in names if n.isprintable() and not NOT_FOR_CHAT.search(n)))
