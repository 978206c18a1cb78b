"""Slides from Markdown."""

from athlete_tools.documents.pptx.writing.deck import write

__all__ = ["write"]
