"""Reading and writing documents, with one folder for each format. Readers and writers run in the worker process."""
