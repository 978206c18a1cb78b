"""Reading, searching and changing plain files."""
