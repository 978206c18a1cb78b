"""Starts, follows and ends the processes of a command."""
