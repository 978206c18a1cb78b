"""Notes about the user, and the search of them and of past sessions."""
