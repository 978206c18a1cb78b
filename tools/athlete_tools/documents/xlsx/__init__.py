"""Reading, writing and editing workbooks, and CSV files."""
