"""Runs sessions as cluster jobs on Postgres, across processes and machines."""
