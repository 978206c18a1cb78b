"""A text file that is being edited. It keeps its encoding and its line ends."""

import codecs
from pathlib import Path

from msgspec import Struct

from athlete.errors import ToolError
from athlete.text import encoding_of

LARGEST = 50 << 20


class TextFile(Struct, frozen=True):
    """A file's text, and the encoding to save it in."""

    text: str = ""
    encoding: str = "utf-8"

    @classmethod
    def read(cls, real: Path, name: str) -> "TextFile":
        """Read a file for editing. Raises ToolError if it is too large, or cannot be decoded without loss."""
        if real.stat().st_size > LARGEST:
            raise ToolError(f"{name} is over {LARGEST >> 20} MB. Change it with a command.")
        data = real.read_bytes()
        encoding = "utf-16-be" if data.startswith(codecs.BOM_UTF16_BE) else encoding_of(data)  # keeps the byte order
        try:
            return cls(data.decode(encoding or "ascii"), encoding or "utf-8")
        except UnicodeError:
            raise ToolError(f"{name} is not a text file, so it cannot be edited this way.") from None

    def as_stored(self, text: str) -> str:
        """Give `text` the line ends that this file uses."""
        crlf = self.text.count("\r\n") * 2 > self.text.count("\n")
        return text.replace("\r\n", "\n").replace("\n", "\r\n") if crlf else text

    def encode(self, text: str) -> bytes:
        """Encode `text` as this file is encoded. Raises ToolError for a character that does not fit."""
        try:
            return text.encode(self.encoding)
        except UnicodeEncodeError as error:
            cause = f"The file is saved as {self.encoding}, which lacks {error.object[error.start]!r}."
            raise ToolError(f"{cause} Do without it, or write the whole file again, as UTF-8.") from None
