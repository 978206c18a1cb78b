"""Runs sessions as jobs on Postgres, across processes and machines."""
