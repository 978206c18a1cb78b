"""The command line: thin views over the host. Each command imports what it needs when it runs."""

import sys


def main() -> None:
    if sys.platform == "win32":
        sys.exit("Athlete runs on Linux and macOS. On Windows, install it inside WSL2.")
    from athlete.cli.root import athlete

    athlete()
