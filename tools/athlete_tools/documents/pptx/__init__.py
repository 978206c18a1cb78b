"""Reading and writing PowerPoint files."""
