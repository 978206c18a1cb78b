"""Work on whole sessions: export, delete, forget and prune."""
