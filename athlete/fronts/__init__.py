"""The ways in for someone at this machine: the command line, the browser and Python."""
