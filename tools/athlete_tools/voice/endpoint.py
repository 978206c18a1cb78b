"""An OpenAI-compatible transcription endpoint."""

import io

import msgspec

from athlete.errors import ToolError
from athlete.models.complaints import message_of
from athlete.net.clients import cause_of, client_for, failures
from athlete.settings.language import say
from athlete.settings.schema import Settings

LARGEST = 25 << 20  # OpenAI's limit
PATIENCE = 300
KNOWN_AS = {".opus": ".ogg", ".oga": ".ogg"}  # servers tell the format by the file's name


class Transcription(msgspec.Struct):
    text: str


async def transcribe(settings: Settings, audio: bytes, suffix: str) -> str:
    """Send audio to the configured endpoint, and return its text."""
    import aiohttp

    url = f"{settings.voice_base_url.rstrip('/')}/audio/transcriptions"
    headers = {"Authorization": f"Bearer {settings.voice_api_key}"} if settings.voice_api_key else {}
    form = aiohttp.FormData({"model": settings.voice_model, "response_format": "json"})
    form.add_field("file", io.BytesIO(audio), filename=f"audio{KNOWN_AS.get(suffix.lower(), suffix.lower())}")
    try:
        async with (
            client_for(url, patience=PATIENCE) as client,
            client.post(url, data=form, headers=headers, allow_redirects=False) as response,
        ):
            status = response.status
            body = await response.text("utf-8", "replace")
    except failures() as error:
        raise ToolError(say("voice_unreachable", cause=cause_of(error))) from None
    if status != 200:
        raise ToolError(say(_refusal(status), status=status, cause=message_of(body)))
    try:
        return msgspec.json.decode(body, type=Transcription).text
    except ValueError:
        raise ToolError(say("voice_refused", status=status, cause=message_of(body))) from None


def _refusal(status: int) -> str:
    if status in (401, 403):
        return "voice_bad_key"
    return "voice_busy" if status == 429 or status >= 500 else "voice_refused"
