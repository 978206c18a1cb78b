from hypothesis import given
from hypothesis import strategies as st

from athlete.host.delivery.splitting import split

PIECES = [
    "word ",
    "句子。",
    "😀",
    "\n",
    "\n\n",
    "\n```py\n",
    "\n```\n",
    "x" * 90,
    "\n| a | b |\n|-|-|\n",
    "| 1 | 2 |\n",
]


def units(text):
    return len(text.encode("utf-16-le")) // 2


@given(st.lists(st.sampled_from(PIECES), max_size=60).map("".join), st.integers(40, 200))
def test_every_part_fits_and_nothing_is_lost(text, limit):
    parts = split(text, limit, units)
    assert all(part.strip() and units(part) <= limit for part in parts)
    remaining = iter("".join(parts))
    assert all(character in remaining for character in "".join(text.split()))


def test_a_code_block_is_closed_and_opened_again():
    parts = split("```py\n" + "    print(1)\n" * 9 + "```", 60)
    assert len(parts) > 1
    assert all(part.startswith("```py\n    print(1)\n") and part.endswith("\n```") for part in parts)


def test_a_table_repeats_its_header():
    parts = split("| a | b |\n|-|-|\n" + "| 1 | 2 |\n" * 20, 80)
    assert all(part.startswith("| a | b |\n|-|-|\n| 1") for part in parts)
    assert "".join(parts).count("| 1 | 2 |") == 20
