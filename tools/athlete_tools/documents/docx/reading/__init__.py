"""Reads a Word document as Markdown."""

from athlete_tools.documents.docx.reading.document import read

__all__ = ["read"]
