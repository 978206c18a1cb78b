"""Turns the bytes of a file into text."""


def encoding_of(data: bytes) -> str | None:
    """The codec that these bytes were saved with, or None if they are not text."""
    import chardet

    era = chardet.EncodingEra.MODERN_WEB  # short files are otherwise taken for DOS and mainframe code pages
    found = chardet.detect(data, encoding_era=era, max_bytes=len(data) + 1, prefer_superset=False, compat_names=False)
    return "utf-8" if found["encoding"] == "ascii" else found["encoding"]  # so that an edit can add any character
