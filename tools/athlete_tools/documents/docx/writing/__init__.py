"""Word files from Markdown."""

from athlete_tools.documents.docx.writing.document import write
from athlete_tools.documents.docx.writing.renderer import Renderer

__all__ = ["Renderer", "write"]
