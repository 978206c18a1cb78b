"""Picks the wire format and the server that the settings name."""

import logging
import pkgutil
import time

from msgspec import structs

from athlete.errors import SettingsError
from athlete.models.base import Draft, Model, ModelError, NoModel, Overflow, Reply, Request
from athlete.settings.language import say
from athlete.settings.presets import PRESETS
from athlete.settings.schema import Settings

log = logging.getLogger(__name__)

WIRES = {"chat": "chat:ChatCompletions", "responses": "responses:Responses", "messages": "messages:Messages"}
PAUSE_AFTER_FAILURE = 60  # seconds for which a model that failed is left alone


def connect(settings: Settings) -> Model:
    """Return the model that the settings name, with its fallback if any. Raises SettingsError if none is set up."""
    model = _connect(settings)
    if settings.fallback_model:
        return Fallback(model, _connect(_fallback_settings(settings)))
    return model


def connect_if_set_up(settings: Settings) -> Model:
    """As `connect`, but if no model is set up, only the first call fails. It is for work that may need no model."""
    try:
        return connect(settings)
    except SettingsError as error:
        return NoModel(str(error))


def _connect(settings: Settings) -> Model:
    provider = settings.provider or ("" if settings.base_url else "openai")
    preset = PRESETS.get(provider)
    if preset and preset.key_variable and not (settings.api_key or settings.base_url):
        raise SettingsError(say("no_key"))
    if not settings.model:
        raise SettingsError(say("no_model"))
    url = settings.base_url or PRESETS[provider].url
    wire = settings.wire or (preset.wire if preset else "chat")
    kind = pkgutil.resolve_name(f"{__package__}.{WIRES[wire]}")
    model: Model = kind(structs.replace(settings, provider=provider, base_url=url.rstrip("/")))
    return model


def _fallback_settings(settings: Settings) -> Settings:
    """The fallback's settings. The first key goes along only if the server is the same."""
    if not (settings.fallback_provider or settings.fallback_base_url):
        return structs.replace(settings, model=settings.fallback_model)
    server = {"provider": settings.fallback_provider, "base_url": settings.fallback_base_url, "wire": ""}
    return structs.replace(settings, model=settings.fallback_model, api_key=settings.fallback_api_key, **server)


class Fallback:
    """Asks a second model when the first fails, and goes on doing so for a while."""

    def __init__(self, first: Model, second: Model) -> None:
        self.first, self.second = first, second
        self._first_again = 0.0

    async def complete(self, request: Request, draft: Draft) -> Reply:
        if time.monotonic() >= self._first_again:
            try:
                return await self.first.complete(request, draft)
            except Overflow:
                raise
            except ModelError as error:
                log.warning(say("falling_back", cause=error))
                self._first_again = time.monotonic() + PAUSE_AFTER_FAILURE
        return await self.second.complete(request, draft)

    async def aclose(self) -> None:
        await self.first.aclose()
        await self.second.aclose()
