"""Markdown, which the readers produce and the writers take."""
