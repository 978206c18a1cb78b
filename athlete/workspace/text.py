"""Turns the bytes of a file into text."""


def encoding_of(data: bytes) -> str | None:
    """The codec that these bytes were saved with, or None if they are not text."""
    import chardet

    return chardet.detect(data, prefer_superset=True, compat_names=False)["encoding"]
