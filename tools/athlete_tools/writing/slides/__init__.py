"""Slides from Markdown."""

from athlete_tools.writing.slides.deck import write

__all__ = ["write"]
