"""Keeps keys out of any text that leaves the program."""

_known: set[str] = set()
SHORTEST = 12  # local servers take placeholders such as "ollama", which are ordinary words too


def guard(*secrets: str) -> None:
    _known.update(secret for secret in secrets if len(secret) >= SHORTEST)


def redact(text: str) -> str:
    for secret in _known:
        text = text.replace(secret, "[key hidden]")
    return text
