"""Word files from Markdown."""

from athlete_tools.writing.word.blocks import Renderer
from athlete_tools.writing.word.document import write

__all__ = ["Renderer", "write"]
