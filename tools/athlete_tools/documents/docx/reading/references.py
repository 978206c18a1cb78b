"""Remembers where the text points at footnotes, endnotes and comments."""

from collections import defaultdict

QUOTE_LENGTH = 200


class References:
    """Numbers notes and comments as the text cites them, and collects the text that each comment is on."""

    def __init__(self) -> None:
        self.notes: dict[str, dict[str, str]] = defaultdict(dict)
        """For each kind of note, the labels of those that were cited, by identifier."""
        self._comments: dict[str, int] = {}
        self._quotes: dict[str, str] = defaultdict(str)
        self._quoting: set[str] = set()

    def cite_note(self, kind: str, note_id: str) -> str:
        """Return the mark for a footnote or an endnote, such as `[^1]`."""
        labels = self.notes[kind]
        return labels.setdefault(note_id, f"[^{'end' if kind == 'endnote' else ''}{len(labels) + 1}]")

    def cite_comment(self, comment_id: str) -> str:
        """Return the mark for a comment, such as `[comment 1]`."""
        return f"[comment {self._comments.setdefault(comment_id, len(self._comments) + 1)}]"

    def start_quote(self, comment_id: str) -> None:
        self._quoting.add(comment_id)

    def end_quote(self, comment_id: str) -> None:
        self._quoting.discard(comment_id)

    def add_to_quotes(self, text: str) -> None:
        """Add text to the quote of each comment whose range is open."""
        for comment_id in tuple(self._quoting):
            self._quotes[comment_id] += text
            if len(self._quotes[comment_id]) > QUOTE_LENGTH:
                self._quotes[comment_id] = self._quotes[comment_id][:QUOTE_LENGTH] + "…"
                self.end_quote(comment_id)

    def quote(self, comment_id: str) -> str:
        """Return the text that a comment is on."""
        return " ".join(self._quotes[comment_id].split())
