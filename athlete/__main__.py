"""Runs the command line as `python -m athlete`."""

from athlete.cli import main

main()
