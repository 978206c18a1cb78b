"""Markdown becomes a Word file that a careful person could have made."""

from io import BytesIO
from zipfile import ZipFile

import docx
import pytest
from docx.shared import Mm
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from athlete.errors import ToolError
from athlete_tools.documents.docx.writing import Renderer, write
from athlete_tools.documents.markdown.blocks import parse

TABLE = "|No|Comment|\n|-|-|\n|1|A longer remark<br>on two lines|\n"


def nowhere(source):
    raise ToolError(f"{source} is outside the workspace.")


def written(content, locate=nowhere):
    return docx.Document(BytesIO(write(content, locate)))


def styles(document):
    return [paragraph.style.name for paragraph in document.paragraphs]


def test_a_lone_top_heading_is_the_title_and_the_others_move_up():
    document = written("# Report\n## Part\ntext\n### Detail\n> said\n\n---\n\n    code")
    assert styles(document) == ["Title", "Heading 1", "Normal", "Heading 2", "Quote", "Horizontal Rule", "Code Block"]
    assert document.core_properties.title == "Report"


def test_several_top_headings_are_chapters():
    assert styles(written("# One\n## Part\n# Two")) == ["Heading 1", "Heading 2", "Heading 1"]


def test_the_file_is_a_modern_a4_document_with_page_numbers_and_chinese_fonts():
    archive = ZipFile(BytesIO(write("中文", nowhere)))
    parts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert not any("python-docx" in part for part in parts.values())
    assert 'w:w="11906" w:h="16838"' in parts["word/document.xml"]
    assert 'w:instr="PAGE"' in parts["word/footer1.xml"]
    assert 'w:eastAsia="Microsoft YaHei"' in parts["word/styles.xml"]
    assert 'w:eastAsia="zh-CN"' in parts["word/styles.xml"]
    assert "Theme=" not in parts["word/styles.xml"]
    assert docx.Document(archive.fp).settings.element.xpath(".//*[@w:name='compatibilityMode']/@w:val") == ["15"]


def test_each_numbered_list_counts_from_its_own_start():
    document = written("1. a\n   1. b\n2. c\n\ntext\n\n7. d")
    a, b, c, d = document.element.xpath("//w:numId/@w:val")
    numbering = document.part.numbering_part.element
    assert a == c and len({a, b, d}) == 3
    assert document.element.xpath("//w:ilvl/@w:val") == ["0", "1", "0", "0"]
    assert numbering.xpath(f"w:num[@w:numId={d}]//w:startOverride/@w:val") == ["7"]


def test_tasks_show_their_state():
    assert [paragraph.text for paragraph in written("- [x] a\n- [ ] b").paragraphs] == ["☒\ta", "☐\tb"]


def test_runs_keep_their_style_and_links_are_real():
    (paragraph,) = written("**注意：**中文[a *b*](https://example.com/?a=1&b=2)").paragraphs
    assert [(run.text, run.bold) for run in paragraph.runs] == [("注意：", True), ("中文", None)]
    assert [(link.text, link.url) for link in paragraph.hyperlinks] == [("a b", "https://example.com/?a=1&b=2")]


def test_code_keeps_its_white_space():
    assert written("```\nif a:\n\tb  <c>\n\n  d\n```").paragraphs[0].text == "if a:\n\tb  <c>\n\n  d"


def test_a_table_has_a_repeated_shaded_header_and_fits_the_page():
    (table,) = written(TABLE).tables
    assert table._tbl.xpath("w:tr[1][w:trPr/w:tblHeader]//w:shd")
    assert table.cell(1, 1).text == "A longer remark\non two lines"
    assert table.cell(1, 0).paragraphs[0].alignment.name == "RIGHT"
    assert sum(column.width for column in table.columns) == pytest.approx(Mm(160), rel=0.01)


def test_a_chinese_character_is_as_wide_as_two_letters():
    (table,) = written("|一二三四|abcdefgh|abcd|\n|-|-|-|").tables
    assert table.columns[0].width == table.columns[1].width > table.columns[2].width


def test_tables_never_touch():
    body = written(f"{TABLE}\n{TABLE}").element.body
    assert [child.tag.split("}")[1] for child in body] == ["tbl", "p", "tbl", "p", "sectPr"]


@pytest.mark.parametrize(
    ("name", "mode", "size"),
    [("a.webp", "RGBA", (3000, 300)), ("a.jpg", "CMYK", (300, 3000)), ("a.png", "I;16", (96, 96))],
)
def test_an_image_fits_the_page_in_proportion_with_its_caption(tmp_path, name, mode, size):
    Image.new(mode, size).save(tmp_path / name)
    document = written(f"![Sales]({name})", tmp_path.joinpath)
    (shape,) = document.inline_shapes
    assert shape.width <= Mm(160.1) and shape.height <= Mm(247)
    assert shape.width / shape.height == pytest.approx(size[0] / size[1], rel=0.01)
    assert (document.paragraphs[1].text, styles(document)[1]) == ("Sales", "Caption")


def test_a_photo_is_turned_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (200, 100)).save(tmp_path / "a.jpg", exif=exif)
    (shape,) = written("![](a.jpg)", tmp_path.joinpath).inline_shapes
    assert shape.height > shape.width


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (" \n", "empty"),
        ("![](https://example.com/a.png)", "Download it first"),
        ("![](missing.png)", "No such file"),
        ("![](text.png)", "not in a known format"),
        ("|a" * 64 + "|\n" + "|-" * 64 + "|", "Split the table"),
    ],
)
def test_bad_input_is_explained(tmp_path, content, message):
    (tmp_path / "text.png").write_text("words")
    with pytest.raises(ToolError, match=message):
        write(content, tmp_path.joinpath)


def test_an_image_is_read_only_if_locate_allows_it(tmp_path):
    Image.new("RGB", (9, 9)).save(tmp_path / "a.png")
    with pytest.raises(ToolError, match="outside the workspace"):
        write(f"![]({tmp_path}/a.png)", nowhere)


def test_blocks_go_into_an_existing_document_in_its_own_styles():
    document = docx.Document()
    document.styles["Heading 1"].style_id = "1"
    document.part.rels.pop(next(key for key, rel in document.part.rels.items() if rel.reltype.endswith("numbering")))
    last = document.add_paragraph("Last")
    Renderer(document, nowhere).insert(parse(f"# New\n1. a\n\n```\nb\n```\n{TABLE}"), before=last._p)
    document.save(file := BytesIO())
    reopened = docx.Document(file)
    assert styles(reopened) == ["Heading 1", "List Paragraph", "Code Block", "Normal"]
    assert reopened.element.xpath("//w:pStyle/@w:val")[0] == "1"
    assert reopened.part.numbering_part.element.xpath("w:num")


MARKUP = ["\n", "\n\n", "# ", "- ", "0. ", "> ", "  ", "**", "~~", "`", "```", "|", "\n|a|b|\n|-|-|\n", "<br>", "[ ] "]
AWKWARD = ["\x00", "\x0b", "\x1b", "\ud800", "\uffff", "&#12;", "&#1;", "中：", "\t", "[a](http://a/\x01)"]


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.sampled_from([*MARKUP, *AWKWARD, " word "]), max_size=40))
def test_any_text_gives_a_file_that_opens_with_every_word_in_it(pieces):
    # Words after an opening fence name its language, and are rightly dropped.
    content = "".join(pieces).replace("```", "```\n").replace("~~~", "~~~\n") + "\n\nword"
    assert "".join(written(content).element.xpath("//w:t/text()")).count("word") == content.count("word")
