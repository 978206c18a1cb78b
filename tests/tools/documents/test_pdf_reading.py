"""PDFs and pictures, read as Markdown."""

import importlib.util
import io
import os
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from reportlab.lib.styles import ParagraphStyle
from reportlab.lib.utils import ImageReader
from reportlab.pdfbase import cidfonts, pdfmetrics
from reportlab.pdfgen.canvas import Canvas
from reportlab.platypus import Paragraph, Table

from athlete.errors import ToolError
from athlete_tools.documents import formats, layout
from athlete_tools.documents.images import ocr
from athlete_tools.documents.images import reading as images
from athlete_tools.documents.pdf.reading import bands

pytestmark = pytest.mark.slow

needs_ocr = pytest.mark.skipif(not importlib.util.find_spec("rapidocr"), reason="needs athlete[ocr]")


@pytest.fixture
def canvas(tmp_path):
    return Canvas(str(tmp_path / "a.pdf"))


@pytest.fixture
def read(canvas, tmp_path):
    def read(pages=None):
        if not (tmp_path / "a.pdf").exists():
            canvas.save()
        return formats.read(tmp_path / "a.pdf", pages)

    return read


def sign():
    picture = Image.new("RGB", (420, 300), "white")
    ImageDraw.Draw(picture).text((20, 90), "Harbour closed\nuntil Monday", "black", ImageFont.load_default(40))
    return picture


def test_only_the_pages_asked_for_are_read(canvas, read):
    for number in range(1, 7):
        canvas.drawString(72, 700, f"Leaf {number}")
        canvas.showPage()
    assert read("2, 5-9") == "\n\n".join(f"## Page {n}\n\nLeaf {n}" for n in (2, 5, 6))
    assert read("5--2") == "## Page 5\n\nLeaf 5"
    for pages in ("7", "0", "3-2", "two"):
        with pytest.raises(ToolError, match="page"):
            read(pages)


@pytest.mark.parametrize("angle", [0, 90, 180, 270])
@pytest.mark.parametrize("ruled", [True, False])
def test_a_table_keeps_its_empty_cells_whichever_way_it_lies(canvas, read, angle, ruled):
    canvas.translate(300, 400)
    canvas.rotate(angle)
    rows = [["Item", "In", "Out"], ["Green tea", "", "4"], ["Rice", "7", "2"]]
    table = Table(rows, colWidths=80, style=[("GRID", (0, 0), (-1, -1), 1, "black")] if ruled else [])
    table.wrapOn(canvas, 0, 0)
    table.drawOn(canvas, 0, 0)
    assert "| Item | In | Out |\n| --- | --- | --- |\n| Green tea |  | 4 |\n| Rice | 7 | 2 |" in read()


def test_columns_drawn_line_by_line_are_read_one_after_the_other(canvas, read):
    for row in range(4):
        for x, side in ((50, "left"), (320, "right")):
            canvas.drawString(x, 700 - 14 * row, f"This is line {row} of the column on the {side}")
    assert read().rindex("left") < read().index("right")


def test_overprinted_text_is_read_once(canvas, read):
    for shift in (0, 0.3):
        for row in range(9):
            canvas.drawString(72 + shift, 700 - 14 * row, f"Total {row} 11 11")
    assert read().count("Total 0 11 11") == 1


def test_fields_comments_and_pictures_are_named(canvas, read):
    canvas.drawString(72, 700, "Application")
    canvas.acroForm.textfield(name="city", value="Oslo")
    canvas.textAnnotation("Check this")
    canvas.drawImage(ImageReader(sign()), 72, 400, 100, 100)
    assert all(part in read() for part in ("- city: Oslo", "[comment: Check this]", "[picture: not read]"))


@pytest.mark.parametrize("use_it", [formats.read, formats.check])
def test_a_locked_pdf_asks_for_its_password(canvas, tmp_path, use_it):
    canvas.setEncrypt("secret")
    canvas.showPage()
    canvas.save()
    with pytest.raises(ToolError, match="needs a password"):
        use_it(tmp_path / "a.pdf")


@needs_ocr
def test_scans_beyond_the_limit_are_named(canvas, read, monkeypatch):
    monkeypatch.setattr(ocr, "MOST_PAGES", 1)
    monkeypatch.setattr(ocr, "SIDE", 600)
    for _ in range(2):
        canvas.drawImage(ImageReader(sign()), 72, 400)
        canvas.showPage()
    first, second = read().split("## Page 2")
    assert "Harbour closed\nuntil Monday" in first
    assert "Page 2 was not read" in second


@needs_ocr
def test_a_picture_on_its_side_is_read_in_order(tmp_path):
    sign().rotate(270, expand=True).save(tmp_path / "a.png")
    assert "Harbour closed\nuntil Monday" in formats.read(tmp_path / "a.png")


def test_without_ocr_each_page_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "rapidocr", None)
    sign().save(tmp_path / "a.tif", save_all=True, append_images=[sign()])
    assert "[Page 2 is a picture, and was not read. The user can install" in formats.read(tmp_path / "a.tif")


@pytest.mark.parametrize("use_it", [formats.read, formats.check])
def test_another_kind_of_picture_does_not_pass_for_a_png(tmp_path, use_it):
    sign().save(tmp_path / "a.png", "PPM")
    with pytest.raises(ToolError, match=r"not really a \.png"):
        use_it(tmp_path / "a.png")


def test_a_preview_is_small_and_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.frombytes("RGB", (2000, 1000), os.urandom(6_000_000)).save(tmp_path / "a.jpg", exif=exif)
    preview = images.preview(tmp_path / "a.jpg")
    assert len(preview) < 1_000_000
    assert Image.open(io.BytesIO(preview)).size == (784, 1568)


@given(st.lists(st.tuples(st.integers(0, 400), st.integers(0, 90), st.integers(0, 150), st.integers(0, 12))))
def test_layout_keeps_every_word_once(places):
    boxes = [layout.Box(f" w{n}w", x, y, x + width, y + height) for n, (x, y, width, height) in enumerate(places)]
    text = layout.markdown(layout.lines(boxes))
    assert all(text.count(box.text.strip()) == 1 for box in boxes)


@pytest.mark.parametrize("rise", [3, 4, 5])
def test_an_exponent_is_not_one_more_digit(canvas, read, rise):
    text = canvas.beginText(72, 700)
    for words, size, height in (("About 10", 12, 0), ("6", 8, rise), (" tons in 2024", 12, 0)):
        text.setFont("Helvetica", size)
        text.setRise(height)
        text.textOut(words)
    canvas.drawText(text)
    assert "About 10<sup>6</sup> tons in 2024" in read()


def test_a_line_under_a_table_adds_no_column_to_it(canvas, read):
    for x, y, words in ((72, 700, "Tug"), (200, 700, "7"), (72, 686, "Pier"), (200, 686, "9"), (130, 672, "End")):
        canvas.drawString(x, y, words)
    assert "| Pier | 9 |" in read()


WRAPPED = [
    ["Item", "What was agreed with the supplier", "Tons"],
    ["Green tea from the hills of Fujian", "Shipped in spring, and paid for when it has been weighed", "4"],
    ["Rice", "Stored", ""],
    ["Salt", "Kept dry in the old shed behind the harbour office", "12"],
    ["Oil", "Sold", "7"],
]
RULES = {
    "around each row": [("LINEABOVE", (0, 0), (-1, -1)), ("LINEBELOW", (0, -1), (-1, -1))],
    "between rows": [("LINEBELOW", (0, 0), (-1, -2))],
    "three": [("LINEABOVE", (0, 0), (-1, 1)), ("LINEBELOW", (0, -1), (-1, -1))],
}


@pytest.mark.parametrize("rules", RULES)
@pytest.mark.parametrize(("side", "padding"), [("TOP", 0), ("TOP", 3), ("MIDDLE", 3), ("BOTTOM", 3)])
def test_wrapped_cells_stay_whole_between_level_rules(canvas, read, rules, side, padding):
    looks = {"VALIGN": side, "TOPPADDING": padding, "BOTTOMPADDING": padding}
    style = [(*rule, 0.5, "black") for rule in RULES[rules]] + [(k, (0, 0), (-1, -1), v) for k, v in looks.items()]
    table = Table([[*map(Paragraph, row)] for row in WRAPPED], colWidths=[100, 130, 50], style=style)
    table.wrapOn(canvas, 0, 0)
    for y in (600, 400):
        canvas.drawString(72, y + 165, "This sentence comes before the table, and runs across all of it.")
        table.drawOn(canvas, 72, y)
    lines = [f"| {' | '.join(row)} |" for row in (WRAPPED[0], ["---"] * 3, *WRAPPED[1:])]
    assert read().count("\n".join(["of it.", "", *lines])) == 2


@pytest.mark.parametrize("rule", ["GRID", "LINEBELOW"])
def test_wrapped_chinese_gains_no_space_and_a_list_of_names_keeps_its_own(canvas, read, rule):
    pdfmetrics.registerFont(cidfonts.UnicodeCIDFont("STSong-Light"))
    look = ParagraphStyle("chinese", fontName="STSong-Light", wordWrap="CJK")
    terms = "春季装船，称重之后付款，逾期每天加收百分之一的费用，由买方承担"
    rows = [
        ["品名", "约定", "经办"],
        ["绿茶", terms, "张三<br/>李四"],
        ["大米", "入库", "王五"],
        ["盐", "售", "赵六"],
    ]
    cells = [[Paragraph(text, look) for text in row] for row in rows]
    table = Table(cells, colWidths=[60, 130, 90], style=[(rule, (0, 0), (-1, -1), 0.5, "black")])
    table.wrapOn(canvas, 0, 0)
    table.drawOn(canvas, 72, 600)
    assert f"| 绿茶 | {terms} | 张三 李四 |" in read()


def test_columns_of_prose_between_rules_are_no_table(canvas, read):
    for y in (740, 715, 640):
        canvas.line(50, y, 560, y)
    for x, side in ((50, "left"), (320, "right")):
        canvas.drawString(x, 722, "Gazette")
        for row in range(4):
            canvas.drawString(x, 700 - 14 * row, f"This is line {row} of the column on the {side}")
    assert "| This" not in read()


def test_full_rows_between_a_header_and_a_total_stay_apart(canvas, read):
    rows = [["Name", "City"], *([f"Green tea leaves {n}", f"Buenos Aires {n}"] for n in "abc"), ["All", "Three"]]
    style = [("LINEABOVE", (0, row), (-1, row), 1, "black") for row in (0, 1, 4)]
    table = Table(rows, colWidths=120, rowHeights=13, style=[*style, ("LINEBELOW", (0, 4), (-1, 4), 1, "black")])
    table.wrapOn(canvas, 0, 0)
    table.drawOn(canvas, 72, 600)
    assert all(f"| {name} | {city} |" in read() for name, city in rows)


@given(st.lists(st.tuples(*[st.integers(0, 200)] * 3), min_size=1), st.sets(st.integers(0, 200), min_size=2))
def test_tables_between_rules_take_no_word_twice(places, rules):
    words = [layout.Box(f" w{n}", x, y, x + width / 4, y + 10) for n, (x, y, width) in enumerate(places)]
    taken = [word for table in bands.tables(words, sorted(rules)) for row in table for cell in row for word in cell]
    assert len(taken) == len(set(taken))
