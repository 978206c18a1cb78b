"""Splits text into the terms of the full-text index. FTS5 alone would take a Chinese sentence for one word."""

import re
import unicodedata

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U000323af"  # kana, Han and Hangul
RUNS = re.compile(f"([{UNSPACED}]+)|([^\\W_{UNSPACED}]+)")


def folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def indexed(text: str) -> str:
    """Words, and in unspaced scripts each character together with the next, if there is one."""
    runs = RUNS.findall(_bare(folded(text)))
    return " ".join(word or " ".join(run[at : at + 2] for at in range(len(run))) for run, word in runs)


def sought(query: str) -> list[str]:
    """Words, and pairs of characters. Each holds only letters and digits."""
    found: list[str] = []
    for run, word in RUNS.findall(folded(query)):
        found += [word] if word else [run[at : at + 2] for at in range(max(1, len(run) - 1))]
    return list(dict.fromkeys(found))


def phrase(term: str) -> str:
    """A term in FTS5's query syntax. A lone character is found as the start of a pair."""
    return f'"{_bare(term)}"' + "*" * bool(re.fullmatch(f"[{UNSPACED}]", term))


def _bare(text: str) -> str:
    """Without accents, so that `cafe` finds `café`."""
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text)))
