"""Settings, keys, and the program's own messages in two languages."""
