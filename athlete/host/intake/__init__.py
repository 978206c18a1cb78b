"""Turns a message and its attachments into events."""
