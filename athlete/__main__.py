"""Runs the command line as `python -m athlete`."""

from athlete.fronts.cli import main

main()
