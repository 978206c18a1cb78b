"""How bytes become text, and what is kept of text that a person must be able to see in full."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from athlete.text import decode, encoding_of, visible


@pytest.mark.parametrize(
    "text", ["👩\u200d💻", "🏳\ufe0f\u200d🌈", "می\u200cروم", "PDF\u200cها", "ന്\u200d", "\U0001fa77"]
)
def test_emoji_and_joined_scripts_stay_whole(text):
    assert visible(text) == text


def test_what_only_hides_is_taken_out():
    assert visible("\u200da\u200d\u200cb\u200b \u202ec\U000e0041 👩\u200d\u200c\u200d💻") == "ab c 👩\u200d💻"


@given(st.text("a م\u200b\u200c\u200d"))
def test_clearing_twice_changes_nothing_more(text):
    assert visible(visible(text)) == visible(text)


@given(st.text(st.characters(exclude_categories=["Cc", "Cs"], exclude_characters="\ufeff", include_characters="\n\t")))
def test_any_text_in_utf_8_reads_as_itself(text):
    assert decode(text.encode()) == text


@pytest.mark.parametrize(
    ("text", "codec"),
    [
        ("姓名,金额\n张三,12\n", "gbk"),
        ("crème brûlée;12\n", "cp1252"),
        ("A=1\n", "utf-16"),
        ("\x1b[31mfailed\x1b[0m", "utf-8"),
        ("x = 1\n" * 50_000 + "é", "utf-8"),
    ],
    ids=lambda value: value[:9],
)
def test_text_reads_as_it_was_saved(text, codec):
    assert (bool(encoding_of(text.encode(codec))), decode(text.encode(codec))) == (True, text)
