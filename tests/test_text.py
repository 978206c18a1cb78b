"""What is kept of text that a person must be able to see in full."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from athlete.text import visible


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
