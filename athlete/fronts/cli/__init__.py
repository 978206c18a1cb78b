"""The command line: thin views over the host. Each command imports what it needs when it runs."""

import gc
import sys


def main() -> None:
    """Run the `athlete` command."""
    if sys.platform == "win32":
        sys.exit("Athlete runs on Linux and macOS. On Windows, install it inside WSL2.")
    gc.set_threshold(300_000)  # until the work begins; a tenth of start-up would go to searching modules for garbage
    sys.modules["httpx._main"] = None  # type: ignore[assignment]  # its own command line, which would load rich
    from athlete.fronts.cli.root import athlete

    athlete()
