"""Reminders and tasks that run later."""
