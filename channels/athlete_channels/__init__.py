"""The built-in channels: wire format in, wire format out."""
