"""Measurements. Each module runs as `uv run python -m benchmarks.NAME` and prints a Markdown table."""
