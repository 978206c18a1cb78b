"""Workflows: plans in YAML files, run by the same scheduler."""
