"""An OpenAI-compatible transcription endpoint. It checks each request, and says what it was told to."""

import io
import wave
from pathlib import Path

from aiohttp import web

from tests.standins.server import Server

KEY = "voice-key-0123456789"
HEADS = {".ogg": b"OggS", ".wav": b"RIFF", ".mp3": b"ID3", ".flac": b"fLaC"}


def refusal(status, message):
    return web.json_response({"error": {"message": message, "type": "invalid_request_error"}}, status=status)


class Transcription(Server):
    def __init__(self):
        super().__init__()
        self.answers = []
        """Texts or whole responses, one for each request."""
        self.heard = []

    def environment(self):
        return {"ATHLETE_VOICE_BASE_URL": f"{self.url}/v1", "ATHLETE_VOICE_API_KEY": KEY}

    async def handle(self, request):
        form, sent = await request.post(), request.headers.get("Authorization", "")
        if (request.method, request.path, request.content_type, set(form) - {"response_format"}) != (
            "POST",
            "/v1/audio/transcriptions",
            "multipart/form-data",
            {"model", "file"},
        ):
            self.faults.append(f"{request.method} {request.path} {list(form)}")
            return refusal(400, "Malformed request")
        with form["file"].file as file:
            audio, suffix = file.read(), Path(form["file"].filename).suffix
        if sent != f"Bearer {KEY}":
            return refusal(401, f"Incorrect API key provided: {sent}")
        if form["model"] != "whisper-1":
            return refusal(404, "The model does not exist")
        if suffix not in HEADS or not audio.startswith(HEADS[suffix]):
            return refusal(400, "Invalid file format")
        self.heard.append(audio)
        answer = self.answers.pop(0) if self.answers else ""
        return web.json_response({"text": answer}) if isinstance(answer, str) else answer

    def seconds(self):
        with wave.open(io.BytesIO(self.heard[-1])) as sound:
            return sound.getnframes() / sound.getframerate()
