"""The subcommands of `athlete`, a file for each group."""
