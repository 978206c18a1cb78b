"""Readers that turn documents into Markdown. They run in the worker process."""
