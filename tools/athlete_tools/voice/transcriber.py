"""Turns a recording into text: at the user's endpoint if one is set, else with the local model."""

import asyncio
import importlib.util
import os
import re
from dataclasses import dataclass
from pathlib import Path

from athlete.agent.registry import LONGEST_RECORDING
from athlete.errors import ToolError
from athlete.settings.language import say
from athlete.settings.schema import Settings
from athlete_tools import worker
from athlete_tools.voice import endpoint

AUDIO = (".ogg", ".oga", ".opus", ".mp3", ".m4a", ".aac", ".wav", ".flac", ".amr", ".silk")
LOCAL_SECONDS = 1800  # a slow machine takes longer than the recording, and the first use downloads the model
FOR_DOWNLOADS = re.compile(r"HF_(HOME|ENDPOINT|HUB_\w+)|XDG_CACHE_HOME|SSL_CERT_\w+|\w+_PROXY", re.IGNORECASE)


@dataclass(frozen=True)
class Transcriber:
    """Transcribes audio files as the settings say."""

    settings: Settings

    @property
    def ready(self) -> bool:
        """Whether an endpoint is set, or the local model's library is installed."""
        return bool(self.settings.voice_base_url or importlib.util.find_spec("faster_whisper"))

    async def transcribe(self, real: Path) -> str:
        if not self.ready:
            raise ToolError(say("voice_unset"))
        words = await (self._remotely(real) if self.settings.voice_base_url else self._locally(real))
        if not words.strip():
            raise ToolError(say("voice_silent"))
        return words.strip()

    async def _remotely(self, real: Path) -> str:
        if real.stat().st_size > endpoint.LARGEST:
            raise ToolError(say("voice_too_big", limit=endpoint.LARGEST >> 20))
        if real.suffix.lower() != ".silk":
            return await endpoint.transcribe(self.settings, await asyncio.to_thread(real.read_bytes), real.suffix)
        if not importlib.util.find_spec("pysilk"):
            raise ToolError(say("voice_no_silk"))
        wav = await worker.call("voice.silk:as_wav", real, LONGEST_RECORDING)
        return await endpoint.transcribe(self.settings, wav, ".wav")

    async def _locally(self, real: Path) -> str:
        network = {name: value for name, value in os.environ.items() if FOR_DOWNLOADS.fullmatch(name)}
        arguments = real, LONGEST_RECORDING, self.local_model, network
        return str(await worker.call("voice.whisper:transcribe", *arguments, seconds=LOCAL_SECONDS))

    @property
    def local_model(self) -> str:
        """The local model's name, or its folder as an absolute path, since the worker runs in another folder."""
        named = os.path.expanduser(self.settings.voice_local_model)
        if os.path.isdir(named):
            return os.path.abspath(named)
        if named.startswith(("/", ".")):
            raise ToolError(say("voice_no_folder", folder=named))
        return named
