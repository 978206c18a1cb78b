"""The Markdown that every reader writes alike."""

from collections.abc import Sequence


def placeholder(kind: str, description: str = "") -> str:
    """Return a note such as `[image: a cat]`, to stand for something that is not text."""
    description = " ".join(description.split())
    return f"[{kind}: {description}]" if description else f"[{kind}]"


def pipe_table(rows: Sequence[Sequence[str]]) -> str:
    """Format rows as a Markdown table, with the first as its header."""
    width = max(map(len, rows))
    header = [*rows[0], *[""] * (width - len(rows[0]))]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|").replace("\n", "<br>") for cell in row) + " |"
        for row in (header, ["---"] * width, *rows[1:])
    )
