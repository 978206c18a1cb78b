"""Decodes SILK, the codec of WeChat's voice messages. Runs in the worker."""

import io
from pathlib import Path

import pysilk

from athlete.errors import ToolError
from athlete_tools.voice import wav

END = b"\xff\xff"  # Skype's encoder closes a file with it, and pysilk takes it for a packet's length


def decode(real: Path, seconds: int) -> bytes:
    """Decode a SILK file of at most `seconds` into raw samples."""
    samples = wav.Samples(seconds)
    try:
        pysilk.decode(io.BytesIO(_packets(real.read_bytes())), samples, wav.RATE)
    except pysilk.SilkError:
        raise ToolError("It is damaged, or not really SILK audio. Record it again.") from None
    return samples.getvalue()


def as_wav(real: Path, seconds: int) -> bytes:
    return wav.wrapped(decode(real, seconds))


def _packets(data: bytes) -> bytes:
    """Remove the end mark, if there is one. Tencent's variant has a byte before its header, and no end mark."""
    return data if data.startswith(b"\x02") else data.removesuffix(END)
