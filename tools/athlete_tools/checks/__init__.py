"""The checks that the gate runs: of syntax, of a file's content, and of addresses."""
