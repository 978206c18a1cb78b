"""Athlete: hand it a job and your files, get checked work back."""

__version__ = "0.1.0"
