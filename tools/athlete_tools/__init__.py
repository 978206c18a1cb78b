"""The built-in tools, with one folder for each family. `builtin.py` lists them all."""
