"""The built-in tools, one module or folder per family."""
