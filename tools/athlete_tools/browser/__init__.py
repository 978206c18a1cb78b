"""A headless Chromium: its tools, and the check of a delivered web page."""
