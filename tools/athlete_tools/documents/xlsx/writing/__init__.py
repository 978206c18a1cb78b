"""Workbooks, written afresh or changed in place."""
