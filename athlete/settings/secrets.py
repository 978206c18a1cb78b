"""Keeps keys out of any text that leaves the program."""

import re

_known: set[str] = set()


def guard(*secrets: str) -> None:
    """Have `redact` hide these keys.

    Placeholders such as `sk-no-key-required` are not, as a task may have to write one.
    """
    _known.update(
        secret for secret in secrets if len(secret) >= 12 and not re.fullmatch(r"[a-z]+([-_][a-z]+){2,}", secret)
    )


def redact(text: str) -> str:
    """Return a text with every guarded key hidden."""
    for secret in _known:
        text = text.replace(secret, "[key hidden]")
    return text
