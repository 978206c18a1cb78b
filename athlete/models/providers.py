"""Picks the wire format and the server that the settings name."""

from athlete.errors import SettingsError
from athlete.models.base import Model
from athlete.settings.language import say
from athlete.settings.schema import Settings

OPENAI = "https://api.openai.com/v1"


def connect(settings: Settings) -> Model:
    if not (settings.api_key or settings.base_url):
        raise SettingsError(say("no_key"))
    if not settings.model:
        raise SettingsError(say("no_model"))
    from athlete.models.chat import ChatCompletions

    return ChatCompletions(settings.base_url or OPENAI, settings.api_key, settings.model, sees=settings.vision != "off")
