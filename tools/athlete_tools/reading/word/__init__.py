"""Reads a Word document as Markdown."""

from athlete_tools.reading.word.document import read

__all__ = ["read"]
