"""Teammates and worktrees."""
