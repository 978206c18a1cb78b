"""A session's events, and the state that is folded from them. Nothing here does I/O."""
