"""Markdown becomes slides that hold all of it, and never overflow."""

import shutil
import subprocess
from io import BytesIO
from pathlib import Path

import pptx
import pypdfium2
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from athlete.errors import ToolError
from athlete_tools.documents.markdown.blocks import parse
from athlete_tools.documents.pptx.writing import pieces, theme, write


def written(content, locate=Path):
    return list(pptx.Presentation(BytesIO(write(content, locate))).slides)


def layouts(slides):
    return [slide.slide_layout.name for slide in slides]


def test_headings_and_rules_make_slides_on_real_layouts():
    slides = written("# Deck\nBy us\n## Part\n## One\n- a\n### Aside\nb\n\n---\n\nc")
    assert layouts(slides) == ["Title Slide", "Section Header", "Title and Content", "Title and Content"]
    texts = [[shape.text for shape in slide.placeholders] for slide in slides]
    assert texts == [["Deck", "By us"], ["Part", "2"], ["One", "a\nAside\nb", "3"], ["c", "4"]]


def test_a_heading_between_the_title_and_a_rule_is_the_subtitle():
    cover, _ = written("# Deck\n## For you\n---\n## One\ntext")
    assert cover.placeholders[1].text == "For you"


def test_a_notes_block_goes_to_the_speaker():
    (slide,) = written("## One\ntext\n```notes\nSay <hello>\n```")
    assert slide.notes_slide.notes_text_frame.text == "Say <hello>"
    assert slide.placeholders[1].text == "text"


def test_a_long_list_goes_on_and_keeps_counting():
    first, second = written("## 步骤\n" + "1. step\n" * 16)
    assert second.shapes.title.text == "步骤（续）"
    assert set(second.element.xpath(".//a:buAutoNum/@startAt")) == {str(first.placeholders[1].text.count("step") + 1)}


def test_a_long_table_goes_on_under_its_header():
    slides = written("## T\n|No|\n|-|\n" + "".join(f"|{number}|\n" for number in range(40)))
    tables = [[row.cells[0].text for row in s.table.rows] for slide in slides for s in slide.shapes if s.has_table]
    assert len(tables) > 1
    assert {table[0] for table in tables} == {"No"}
    assert [int(cell) for table in tables for cell in table[1:]] == list(range(40))


def test_a_picture_stands_beside_its_bullets(tmp_path):
    Image.new("RGB", (900, 600)).save(tmp_path / "a.png")
    (slide,) = written("## One\n- [site](https://a.example/)\n\n![Sales](a.png)", tmp_path.joinpath)
    bullets = slide.placeholders[1]
    (picture,) = (shape for shape in slide.shapes if hasattr(shape, "image"))
    assert picture.left > bullets.left + bullets.width
    assert picture.width / picture.height == pytest.approx(1.5, 0.01)
    assert bullets.text_frame.paragraphs[0].runs[0].hyperlink.address == "https://a.example/"


@pytest.mark.parametrize(
    "content", ["", "---", "![a](missing.png)", "## " + "long " * 300, "|a" * 30 + "\n" + "|-" * 30]
)
def test_what_cannot_be_drawn_is_refused(content):
    with pytest.raises(ToolError):
        written(content)


@settings(max_examples=30, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(["", "- ", "> 10. ", "### ", "    ", "|a|b|\n|-|-|\n|c|"]), st.integers(1, 900)))
)
def test_every_word_lands_on_a_slide_that_has_room_for_it(parts):
    content = "\n\n".join(start + "Q中 " * count for start, count in parts[:5])
    pages = pieces.paginate(pieces.cut(parse(content), theme.BODY, 22), theme.BODY)
    assert all(pieces.height(page, theme.BODY.width) <= theme.BODY.height for page in pages)
    assert repr(pages).count("Q") == content.count("Q")


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_in_libreoffice_no_text_leaves_its_area(tmp_path):
    content = "## A\n" + "Wide WORDS and 中文 2027, " * 200 + "\n\n|a|b|\n|-|-|\n" + f"|x|{'cell text ' * 40}|\n" * 9
    (tmp_path / "a.pptx").write_bytes(write(content, Path))
    command = ["soffice", "--headless", f"-env:UserInstallation={tmp_path.as_uri()}/p", "--convert-to", "pdf", "a.pptx"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    for number, page in enumerate(pypdfium2.PdfDocument(tmp_path / "a.pdf"), 1):
        assert page.get_textpage().get_text_bounded(top=40).strip() == str(number)
