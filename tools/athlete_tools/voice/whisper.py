"""Transcribes on this machine, with faster-whisper. Runs in the worker."""

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import av
import numpy

from athlete.errors import ToolError
from athlete_tools.voice import silk, wav


def transcribe(real: Path, seconds: int, model: str, network: Mapping[str, str]) -> str:
    """Return the text of a recording of at most `seconds`. `network` has the variables for downloading the model."""
    samples = silk.decode(real, seconds) if real.suffix.lower() == ".silk" else _decode(real, seconds)
    if not samples:
        return ""
    with _environment(network):
        whisper = _load(model)
    # Without the filter, Whisper makes up words for silence.
    segments, _ = whisper.transcribe(numpy.frombuffer(samples, numpy.int16) / numpy.float32(1 << 15), vad_filter=True)
    return "".join(segment.text for segment in segments)


def _decode(real: Path, seconds: int) -> bytes:
    samples = wav.Samples(seconds)
    resampler = av.AudioResampler("s16", "mono", wav.RATE)
    try:
        # A playlist under an audio file's name must not make FFmpeg open other files or addresses.
        with av.open(str(real), options={"format_whitelist": "ogg,mp3,mov,aac,wav,flac,amr,matroska"}) as container:
            for frame in container.decode(audio=0):
                for part in resampler.resample(frame):
                    samples.write(part.to_ndarray().tobytes())
    except (av.FFmpegError, IndexError):
        raise ToolError("It is damaged, or not really audio. Record it again.") from None
    return samples.getvalue()


@functools.lru_cache(maxsize=1)
def _load(model: str) -> Any:
    from faster_whisper import WhisperModel  # only now, as the hub's client reads its variables on import

    load = functools.partial(WhisperModel, model, device="cpu", compute_type="int8")
    with contextlib.suppress(OSError, RuntimeError, ValueError):  # it is not in the cache, or only partly
        return load(local_files_only=True)
    try:
        return load()
    except Exception as error:
        cause = " ".join(str(error).split())[:160]
        raise ToolError(f"The model {model} cannot be loaded ({cause}). Check ATHLETE_VOICE_LOCAL_MODEL.") from None


@contextlib.contextmanager
def _environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Set environment variables for one block only.

    A proxy's address may hold a password, and this worker goes on to parse strangers' files.
    """
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            del os.environ[name]
