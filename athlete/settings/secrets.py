"""Keeps keys out of any text that leaves the program."""

import re

_known: set[str] = set()


def guard(*secrets: str) -> None:
    """Local servers take placeholders such as `sk-no-key-required`, which a task may well have to write."""
    _known.update(
        secret for secret in secrets if len(secret) >= 12 and not re.fullmatch(r"[a-z]+([-_][a-z]+){2,}", secret)
    )


def redact(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, "[key hidden]")
    return text
