"""What a page causes, kept small."""

from collections import deque

KEPT = 100
LINE = 500


class Log:
    """The latest distinct lines, however many a page causes."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=KEPT)
        self._dropped = 0

    def add(self, text: str) -> None:
        line = " ".join(text[:LINE].split()) + "…" * (len(text) > LINE)
        if line not in self._lines:
            self._dropped += len(self._lines) == KEPT
            self._lines.append(line)

    def lines(self) -> list[str]:
        return [f"({self._dropped} earlier lines left out)"] * bool(self._dropped) + list(self._lines)

    def take(self) -> list[str]:
        lines, self._dropped = self.lines(), 0
        self._lines.clear()
        return lines
