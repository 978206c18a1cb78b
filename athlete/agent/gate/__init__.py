"""Decides from evidence whether a task is done, and writes its receipt."""
