"""Writers that make documents. They run in the worker process."""
