"""The one form of sound that every transcriber takes: 16-bit mono at 16 kHz."""

import io
import wave
from typing import TYPE_CHECKING

from athlete.errors import ToolError

if TYPE_CHECKING:
    from typing_extensions import Buffer

RATE = 16_000
WIDTH = 2


def wrapped(samples: bytes) -> bytes:
    """Make a WAV file from raw samples."""
    file = io.BytesIO()
    with wave.open(file, "wb") as sound:
        sound.setparams((1, WIDTH, RATE, 0, "NONE", ""))
        sound.writeframes(samples)
    return file.getvalue()


class Samples(io.BytesIO):
    """A buffer for decoded samples, which raises ToolError as soon as the recording proves too long."""

    def __init__(self, seconds: int) -> None:
        super().__init__()
        self.seconds = seconds

    def write(self, samples: "Buffer", /) -> int:
        if self.tell() > self.seconds * RATE * WIDTH:
            raise ToolError(f"It is longer than {self.seconds // 60} minutes. Send it in shorter parts.")
        return super().write(samples)
