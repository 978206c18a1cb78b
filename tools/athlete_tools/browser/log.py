"""A bounded log of a page's messages and errors."""

from collections import deque

KEPT = 100
LINE = 500


class Log:
    """Keeps the latest distinct lines, and counts those that were dropped."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=KEPT)
        self._dropped = 0

    def add(self, text: str) -> None:
        line = " ".join(text[:LINE].split())
        if len(text) > LINE:
            line += "…"
        if line not in self._lines:
            if len(self._lines) == KEPT:
                self._dropped += 1
            self._lines.append(line)

    def lines(self) -> list[str]:
        if self._dropped:
            return [f"({self._dropped} earlier lines left out)", *self._lines]
        return list(self._lines)

    def take(self) -> list[str]:
        """Return the lines, and empty the log."""
        lines = self.lines()
        self._dropped = 0
        self._lines.clear()
        return lines
