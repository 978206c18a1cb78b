"""Reading, writing and editing Word files."""
