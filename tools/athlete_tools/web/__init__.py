"""Searching, reading and probing the web."""
