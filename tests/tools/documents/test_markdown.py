"""Markdown becomes blocks, the way that its writer meant it."""

import pytest

from athlete.errors import ToolError
from athlete_tools.documents.markdown.blocks import (
    Code,
    Heading,
    Image,
    Item,
    List,
    Paragraph,
    Quote,
    Rule,
    Span,
    parse,
    plain,
)


def paragraph(words):
    return Paragraph((Span(words),))


def spans(content):
    (block,) = parse(content)
    return block.text


def test_each_kind_of_block_is_recognised():
    assert parse("## Plan\n\n> 3. a\n>    - [x] b\n\n---\n```py\nx = 1\n```") == (
        Heading(2, (Span("Plan"),)),
        Quote((List((Item((paragraph("a"), List((Item((paragraph("b"),), checked=True),)))),), start=3),)),
        Rule(),
        Code("x = 1", "py"),
    )


def test_styles_combine():
    assert spans("~~***[`a`](https://example.com)***~~") == (Span("a", True, True, True, True, "https://example.com"),)


@pytest.mark.parametrize(
    ("content", "bold"),
    [
        ("**注意：**中文", ["注意："]),
        ("**注意：**text", ["注意："]),
        ("这是**“重点”**内容", ["“重点”"]),
        ("增长**12%**和**（约）**三成", ["12%", "（约）"]),
        ("甲 ** 乙 ** 丙", []),
        ("`**注意：**中文`", []),
    ],
)
def test_bold_needs_no_spaces_in_chinese(content, bold):
    assert [span.text for span in spans(content) if span.bold] == bold


@pytest.mark.parametrize("content", ["<b>a</b> <!-- b -->", "报告_终稿_2.docx", "3~5 天，7~9 天"])
def test_what_only_looks_like_markup_stays_text(content):
    assert spans(content) == (Span(content),)


def test_a_newline_or_br_breaks_the_line_but_br_in_code_does_not():
    assert plain(spans("a\nb<br>c<BR />d `<br>`")) == "a\nb\nc\nd <br>"


def test_only_web_and_mail_links_keep_their_target():
    text = spans("[a](mailto:a@example.com)[b](javascript:x)[c](file:///c)[d](d.xlsx)见https://example.com/e。")
    assert plain(text) == "abcd见https://example.com/e。"
    assert [span.link for span in text if span.link] == ["mailto:a@example.com", "https://example.com/e"]


def test_an_image_alone_on_its_line_is_a_figure():
    assert parse("Above\n![*Sales*](a.png)\nBelow ![](b.png)") == (
        paragraph("Above"),
        Image("a.png", "Sales"),
        Paragraph((Span("Below "), Image("b.png", ""))),
    )


@pytest.mark.parametrize("typed", ["图 (1).png", "<图 (1).png>", "图%20(1).png"])
def test_an_image_source_is_unquoted_and_may_hold_spaces(typed):
    assert parse(f"![a]({typed})") == (Image("图 (1).png", "a"),)


def test_short_rows_are_filled_and_long_rows_lose_nothing():
    (table,) = parse("> |a|b|\n> |-|-|\n> |1|\n> |1|`x|y` | z \\| w|")[0].blocks
    assert [[plain(cell) for cell in row] for row in table.rows] == [["a", "b"], ["1", ""], ["1", "x|y | z | w"]]


def test_numbers_align_right_unless_the_writer_chose():
    (table,) = parse("|a|b|c|d|e|\n|-|-|-|:-:|-|\n|$1,200|3.5万元|2026-01-02|1|1|\n|(-4%)|—|2026-01-03|2|some|")
    assert table.aligns == ("right", "right", "left", "center", "left")


def test_nesting_too_deep_to_keep_is_refused():
    with pytest.raises(ToolError, match="nested too deeply"):
        parse(">" * 200 + " lost")


def test_notes_and_sources_are_not_lost_as_link_definitions():
    blocks = parse("Up[^1][^2] [3][4] [^x]\n\n[^1]: 新华社\n[^2]: https://a.test\n\n[4]: https://b.test\n\n[注]: 估算")
    lines = ["Up[1][2] [3][4] [^x]", "[1] 新华社\n[2] https://a.test", "[4]: https://b.test", "[注]: 估算"]
    assert [plain(block.text) for block in blocks] == lines


def test_a_reference_link_takes_its_definition():
    assert spans("[Port][P]\n\n[p]: https://a.test") == (Span("Port", link="https://a.test"),)
