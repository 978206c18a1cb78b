"""Markdown becomes a PDF that shows all of it, inside the margins."""

from pathlib import Path

import pypdfium2
import pytest
import typst
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from athlete.errors import ToolError
from athlete_tools.documents.pdf.writing import write


def written(content, locate=Path):
    return pypdfium2.PdfDocument(write(content, locate))


def texts(document):
    return [page.get_textpage().get_text_range() for page in document]


def letters(document):
    return "".join("".join(texts(document)).split())


def test_pages_are_numbered_a4_with_an_outline_from_the_headings():
    document = written("# Report\n## Part\n### Detail\n" + "text\n\n" * 50)
    assert [round(side) for side in document[0].get_size()] == [595, 842]
    assert [text.split()[-1] for text in texts(document)] == ["1", "2"]
    assert [(mark.level, mark.get_title()) for mark in document.get_toc()] == [(0, "Part"), (1, "Detail")]
    assert document.get_metadata_value("Title") == "Report"


def test_a_table_repeats_its_header_and_a_row_may_outgrow_a_page():
    pages = texts(written("|Name|Remark|\n|-|-|\n|a|" + "word " * 2000 + "|"))
    assert len(pages) > 1
    assert all(page.startswith("Name Remark") for page in pages)
    assert "".join(pages).count("word") == 2000


@pytest.mark.parametrize("form", ["{}", "# {}", "```\n{}\n```", "|a|b|\n|-|-|\n|{}|c|", "> - https://a.example/{}"])
def test_a_long_word_wraps_inside_the_margins(form):
    document = written(form.format("W" * 300))
    page = document[0].get_textpage()
    assert max(page.get_charbox(index)[2] for index in range(page.count_chars())) < 527
    assert letters(document).count("W") == 300


def test_markup_and_european_letters_come_back_as_typed():
    line = '#panic("x") $a$ <b>@ref</b> // office Zażółć Привет αβγ'
    assert line in texts(written(line))[0]


def test_chinese_extracts_as_written_and_no_line_starts_with_a_comma():
    if "Noto Sans CJK SC" not in typst.Fonts().families():
        pytest.skip("needs the Noto CJK fonts")
    sentence = "长期增长35%，门店一共十家。"
    document = written(sentence * 30)
    assert letters(document) == sentence * 30 + "1"
    assert not any(line.startswith(("，", "。")) for line in texts(document)[0].splitlines())


def test_a_character_that_no_font_has_is_named():
    with pytest.raises(ToolError, match="No installed font has"):
        written("text \U0003fff0")


def test_pictures_and_links_are_real(tmp_path):
    Image.new("RGB", (3000, 200)).save(tmp_path / "a.png")
    data = write("![Sales](a.png)\n\n[site](https://a.example/x)", tmp_path.joinpath)
    (picture,) = pypdfium2.PdfDocument(data)[0].get_objects([pypdfium2.raw.FPDF_PAGEOBJ_IMAGE])
    assert picture.get_px_size() == (2400, 160)
    assert b"https://a.example/x" in data


@pytest.mark.parametrize("content", ["", "![a](missing.png)", "|a" * 30 + "\n" + "|-" * 30, "> " * 20 + "deep"])
def test_what_cannot_be_drawn_is_refused(content):
    with pytest.raises(ToolError):
        written(content)


@settings(max_examples=20, deadline=None)
@given(st.lists(st.sampled_from(["# ", "## ", "- ", "1. ", "- [x] ", "> ", "\n", "\n\n", "|a|\n|-|\n", "```", "Q"])))
@pytest.mark.slow
def test_no_mix_of_blocks_loses_a_word(parts):
    assert "END" in letters(written("".join(parts) + "\n\nEND"))
