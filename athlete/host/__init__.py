"""The host: the one boundary between the channels and the sessions."""
