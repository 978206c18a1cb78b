"""PDF files from Markdown."""

from athlete_tools.writing.pdf.document import write

__all__ = ["write"]
