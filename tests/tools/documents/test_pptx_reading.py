"""Decks, and the old formats that LibreOffice converts, read as Markdown."""

import shutil

import pptx
import pytest
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Cm

from athlete.errors import ToolError
from athlete_tools.documents import formats, libreoffice


@pytest.fixture
def deck(tmp_path):
    deck = pptx.Presentation()
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.shapes.add_group_shape().shapes.add_textbox(0, Cm(17), Cm(5), Cm(1)).text = "Foot"
    slide.shapes.add_textbox(0, Cm(1), Cm(5), Cm(1)).text = "Head"
    slide.shapes.title.text, slide.placeholders[1].text = "Plan", "Sow\nReap"
    slide.notes_slide.notes_text_frame.text = "Speak slowly"
    slide = deck.slides.add_slide(deck.slide_layouts[6])
    slide.element.set("show", "0")
    table = slide.shapes.add_table(2, 2, 0, 0, Cm(9), Cm(3)).table
    table.cell(0, 0).merge(table.cell(0, 1))
    table.cell(0, 0).text, table.cell(1, 1).text = "Both", "7"
    data = CategoryChartData()
    data.categories = ["May"]
    data.add_series("Rain", [12])
    slide.shapes.add_chart(XL_CHART_TYPE.PIE, 0, Cm(5), Cm(9), Cm(9), data)
    deck.save(tmp_path / "a.pptx")
    return tmp_path / "a.pptx"


def test_a_slide_reads_from_its_title_down_to_its_notes(deck):
    assert formats.read(deck, "1") == "## Slide 1\n\n### Plan\n\nHead\n\n- Sow\n- Reap\n\nFoot\n\nNotes: Speak slowly"


def test_a_hidden_slide_is_marked_and_gives_its_table_and_chart(deck):
    text = formats.read(deck, "2")
    assert all(part in text for part in ("[hidden slide]", "| Both |  |", "|  | 7 |", "| May | 12 |"))


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_an_old_format_is_converted_and_leaves_nothing_behind(tmp_path):
    (tmp_path / "a.rtf").write_text(r"{\rtf1\ansi Dear reader\par}")
    assert "Dear reader" in formats.read(tmp_path / "a.rtf")
    assert [path.name for path in tmp_path.iterdir()] == ["a.rtf"]


def test_without_libreoffice_an_old_format_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(libreoffice, "MACOS", str(tmp_path))
    (tmp_path / "a.doc").write_bytes(formats.OLE)
    with pytest.raises(ToolError, match="Install LibreOffice"):
        formats.read(tmp_path / "a.doc")


def test_an_exponent_is_not_one_more_digit(deck):
    line = (opened := pptx.Presentation(deck)).slides[0].shapes.title.text_frame.paragraphs[0]
    for words, shift in ((" 10", "0"), ("6", "30000")):
        (run := line.add_run()).text = words
        run.font._element.set("baseline", shift)
    opened.save(deck)
    assert "Plan 10<sup>6</sup>" in formats.read(deck)
