"""Splits text into the terms of the full-text index. FTS5 alone would take a Chinese sentence for one word."""

import re
import unicodedata

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"  # kana, Han and Hangul
RUNS = re.compile(f"([{UNSPACED}]+)|([^\\W_{UNSPACED}]+)")


def folded(text: str) -> str:
    """Return a text in the form in which it is compared, without case or variants of width."""
    return unicodedata.normalize("NFKC", text).casefold()


def indexed(text: str) -> str:
    """Return a text's terms for the index: words, and in unspaced scripts each character with the next."""
    found = []
    for run, word in RUNS.findall(_bare(folded(text))):
        found += [word] if word else [run[at : at + 2] for at in range(len(run))]
    return " ".join(found)


def sought(query: str) -> list[str]:
    """Return a query's terms: words, and pairs of characters. Each holds only letters and digits."""
    found: list[str] = []
    for run, word in RUNS.findall(folded(query)):
        found += [word] if word else [run[at : at + 2] for at in range(max(1, len(run) - 1))]
    return list(dict.fromkeys(found))


def phrase(term: str) -> str:
    """Return a term in FTS5's query syntax. A lone character is found as the start of a pair."""
    quoted = f'"{_bare(term)}"'
    return f"{quoted}*" if re.fullmatch(f"[{UNSPACED}]", term) else quoted


def _bare(text: str) -> str:
    """Return without accents, so that `cafe` finds `café`."""
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text)))
