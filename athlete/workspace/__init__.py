"""Where a session works: what it may see, and how its commands run."""
