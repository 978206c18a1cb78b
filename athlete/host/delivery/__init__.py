"""Sends what is in the outbox, and shows that a task is under way."""
