"""Builds what the model is shown, and keeps it within the context window."""
