"""Word documents are read as the person who opens them sees them."""

import io
from datetime import date
from zipfile import ZipFile

import docx
import pytest
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

from athlete.errors import ToolError
from athlete_tools.documents.docx.reading import read

OPEN_XML = "http://schemas.openxmlformats.org"
NAMESPACES = {
    "w": f"{OPEN_XML}/wordprocessingml/2006/main",
    "r": f"{OPEN_XML}/officeDocument/2006/relationships",
    "m": f"{OPEN_XML}/officeDocument/2006/math",
    "a": f"{OPEN_XML}/drawingml/2006/main",
    "c": f"{OPEN_XML}/drawingml/2006/chart",
    "d": f"{OPEN_XML}/drawingml/2006/diagram",
    "mc": f"{OPEN_XML}/markup-compatibility/2006",
    "o": "urn:schemas-microsoft-com:office:office",
    "w14": "http://schemas.microsoft.com/office/word/2010/wordml",
    "w15": "http://schemas.microsoft.com/office/word/2012/wordml",
}
STRICT = NAMESPACES | {
    "w": "http://purl.oclc.org/ooxml/wordprocessingml/main",
    "r": "http://purl.oclc.org/ooxml/officeDocument/relationships",
}


@pytest.fixture
def reading(tmp_path):
    """Read a package made of a body and of side parts, each related to the body under its own name."""

    def reading(body, namespaces=NAMESPACES, prolog="", **parts):
        declared = " ".join(f'xmlns:{prefix}="{address}"' for prefix, address in namespaces.items())

        def relationships(names):
            links = (f'<Relationship Id="{n}" Type="{namespaces["r"]}/{n}" Target="/word/{n}.xml"/>' for n in names)
            return f'<Relationships xmlns="{OPEN_XML}/package/2006/relationships">{"".join(links)}</Relationships>'

        with ZipFile(tmp_path / "made.docx", "w") as archive:
            archive.writestr("_rels/.rels", relationships(["officeDocument"]))
            archive.writestr("word/_rels/officeDocument.xml.rels", relationships(parts))
            document = f"{prolog}<w:document {declared}><w:body>{body}</w:body></w:document>"
            archive.writestr("word/officeDocument.xml", document)
            for name, xml in parts.items():
                whole = xml if xml.startswith("<?xml") else f"<w:{name} {declared}>{xml}</w:{name}>"
                archive.writestr(f"word/{name}.xml", whole)
        return read(tmp_path / "made.docx")

    return reading


def run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def paragraph(content, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{content if content.startswith('<') else run(content)}</w:p>"


def cell(content, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{content if content.startswith('<') else paragraph(content)}</w:tc>"


def table(*rows):
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in rows) + "</w:tbl>"


def item(content, depth=0, list_id=1, properties=""):
    return paragraph(content, f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="{list_id}"/></w:numPr>{properties}')


def lists(*levels, start=1):
    """List 1, list 2 that continues it, and list 3 that starts it again."""
    rules = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="{start}"/>'
        f'<w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (form, text) in enumerate(levels)
    )
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    return f'<w:abstractNum w:abstractNumId="0">{rules}</w:abstractNum>' + "".join(
        f'<w:num w:numId="{number}"><w:abstractNumId w:val="0"/>{override}</w:num>'
        for number, override in enumerate(["", "", restart], 1)
    )


def field(instruction, result):
    begin, separate, end = (f'<w:r><w:fldChar w:fldCharType="{kind}"/></w:r>' for kind in ("begin", "separate", "end"))
    return f"{begin}<w:r><w:instrText>{instruction}</w:instrText></w:r>{separate}{run(result)}{end}"


def drawing(content):
    return f"<w:r><w:drawing>{content}</w:drawing></w:r>"


def test_a_document_has_its_headings_margins_pictures_and_comments(tmp_path):
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Confidential"
    document.sections[0].footer.paragraphs[0].text = "Acme Ltd"
    document.add_heading("Terms", 2)
    due = document.add_paragraph("Pay within ", "List Number").add_run("30 days", "Strong")
    document.add_comment(due, "Too long", author="Mei")
    picture = io.BytesIO()
    Image.new("RGB", (1, 1)).save(picture, "png")
    document.add_picture(picture)
    document.add_picture(picture)._inline.docPr.set("descr", "The seal")
    document.save(tmp_path / "terms.docx")

    assert read(tmp_path / "terms.docx").split("\n\n") == [
        "[header] Confidential",
        "[footer] Acme Ltd",
        "## Terms",
        "1. Pay within **30 days**[comment 1]",
        "[image]",
        "[image: The seal]",
        '[comment 1] Mei on "30 days": Too long',
    ]


def test_text_is_not_escaped_so_it_can_be_quoted_and_searched(reading):
    assert reading(paragraph(r"C:\my_files [draft] costs $5 * 2")) == r"C:\my_files [draft] costs $5 * 2"


def test_formatting_that_changes_the_meaning_is_kept(reading):
    runs = run("10") + run("3", '<w:vertAlign w:val="superscript"/>') + run(" o", "<w:strike/>")
    runs += run("ld ", "<w:strike/>") + run("plain ", '<w:b w:val="0"/>') + run("aside", "<w:vanish/>")
    assert reading(paragraph(runs)) == "10<sup>3</sup> ~~old~~ plain [hidden: aside]"


def test_a_style_based_on_a_heading_is_a_heading(reading):
    styles = '<w:style w:styleId="2"><w:pPr><w:outlineLvl w:val="1"/></w:pPr></w:style>'
    styles += '<w:style w:styleId="mine"><w:basedOn w:val="2"/></w:style>'
    assert reading(paragraph("范围", '<w:pStyle w:val="mine"/>'), styles=styles) == "## 范围"


def test_a_nested_table_keeps_its_rows_and_cells(reading):
    inner = table(cell("Code") + cell("7|41"), cell("Door") + cell("B"))
    assert reading(table(cell("Site") + cell(inner))).splitlines()[0] == (
        r"| Site | <table><tr><td>Code</td><td>7\|41</td></tr><tr><td>Door</td><td>B</td></tr></table> |"
    )


def test_values_stay_in_their_columns_around_merged_cells(reading):
    merged = table(
        cell("Place", '<w:gridSpan w:val="2"/>') + cell("Sales"),
        cell("North", '<w:vMerge w:val="restart"/>') + cell("Oslo") + cell("4"),
        cell("", "<w:vMerge/>") + f"<w:sdt><w:sdtContent>{cell('Bodø')}</w:sdtContent></w:sdt>" + cell("2"),
        '<w:trPr><w:gridBefore w:val="2"/></w:trPr>' + cell("6"),
    )
    assert reading(merged).splitlines()[2:] == [
        "| Place | ← | Sales |",
        "| --- | --- | --- |",
        "| North | Oslo | 4 |",
        "| ↑ North | Bodø | 2 |",
        "|  |  | 6 |",
    ]


def test_a_text_box_is_read_once(reading):
    box = f"<w:txbxContent>{paragraph('Boxed')}</w:txbxContent>"
    both = f"<mc:Choice><w:drawing>{box}</w:drawing></mc:Choice><mc:Fallback><w:pict>{box}</w:pict></mc:Fallback>"
    body = paragraph(f"{run('Be')}<w:r><mc:AlternateContent>{both}</mc:AlternateContent></w:r>{run('side')}")
    assert reading(body) == "Beside\n\nBoxed"


def test_lists_nest_resume_and_restart(reading):
    body = item("a") + item("b", 1) + item("c", 1) + paragraph("Aside") + item("d", 0, 2) + item("e", 1)
    body += item("f", 0, 3) + item("g", 0, 3)
    text = reading(body, numbering=lists(("decimal", "%1."), ("lowerLetter", "%1(%2)")))
    assert text.split("\n\n") == ["1. a", "   1(a) b", "   1(b) c", "Aside", "2. d", "   2(a) e", "1. f", "2. g"]


@pytest.mark.parametrize(
    ("form", "number", "written"),
    [
        ("chineseCounting", 12, "十二"),
        ("chineseCountingThousand", 105, "一百零五"),
        ("chineseCountingThousand", 110, "一百一十"),
        ("japaneseCounting", 20, "二十"),
        ("chineseLegalSimplified", 3, "叁"),
        ("decimalEnclosedCircle", 2, "②"),
        ("ideographTraditional", 11, "11"),
        ("upperRoman", 49, "XLIX"),
        ("lowerLetter", 28, "bb"),
        ("ordinal", 22, "22nd"),
    ],
)
def test_list_numbers_are_written_in_their_own_format(reading, form, number, written):
    assert reading(item("总则"), numbering=lists((form, "第%1条"), start=number)) == f"第{written}条 总则"


def test_tracked_changes_are_read_as_accepted_and_the_reader_is_told(reading):
    gone = "<w:rPr><w:del/></w:rPr>"
    body = item(f"<w:del>{run('Dropped')}</w:del>", properties=gone)
    body += item("Pay ", properties=gone) + item(f"<w:moveFrom>{run('30')}</w:moveFrom><w:ins>{run('45')}</w:ins>")
    body += table("<w:trPr><w:del/></w:trPr>" + cell("Old") + cell("row"))
    notice, text = reading(body, numbering=lists(("decimal", "%1."))).split("\n\n")
    assert "tracked changes" in notice
    assert text == "1. Pay 45"


def test_notes_are_numbered_as_cited_and_go_with_deleted_text(reading):
    cites = '<w:del><w:r><w:footnoteReference w:id="5"/></w:r></w:del>'
    cites += '<w:r><w:footnoteReference w:id="7"/><w:endnoteReference w:id="7"/></w:r>'
    text = reading(
        paragraph(run("Claim") + cites),
        footnotes="".join(f'<w:footnote w:id="{n}">{paragraph(f"Source {n}")}</w:footnote>' for n in (5, 7)),
        endnotes=f'<w:endnote w:id="7">{paragraph("Later")}</w:endnote>',
    )
    assert text.split("\n\n")[1:] == ["Claim[^1][^end1]", "[^1]: Source 7", "[^end1]: Later"]


def test_a_comment_says_when_it_is_a_reply_or_resolved(reading):
    text = reading(
        "",
        comments=f'<w:comment w:id="0" w:author="Bo"><w:p w14:paraId="B">{run("Fixed")}</w:p></w:comment>',
        commentsExtended='<w15:commentEx w15:paraId="B" w15:paraIdParent="A" w15:done="1"/>',
    )
    assert text == "[comment 1] Bo (reply) (resolved): Fixed"


def test_a_header_that_is_switched_off_is_marked(reading):
    body = '<w:sectPr><w:headerReference w:type="first" r:id="header"/></w:sectPr>'
    assert reading(body, header=paragraph("Draft")) == "[header, not shown] Draft"


def test_fields_show_their_results_and_their_links(reading):
    body = paragraph(field("DATE", "1 May, ") + field('HYPERLINK "https://example.com"', "site"))
    assert reading(body) == "1 May, [site](https://example.com)"


def test_a_form_shows_its_answers(reading):
    box = '<w:ffData><w:checkBox><w:default w:val="0"/><w:checked/></w:checkBox></w:ffData>'
    answers = f'<w:r><w:fldChar w:fldCharType="begin">{box}</w:fldChar><w:fldChar w:fldCharType="end"/></w:r>'
    answers += '<w:r><w:sym w:font="Wingdings 2" w:char="0052"/></w:r>'
    answers += f"<w:sdt><w:sdtPr><w:rPr><w:b/></w:rPr></w:sdtPr><w:sdtContent>{run('Mei')}</w:sdtContent></w:sdt>"
    assert reading(paragraph(answers)) == "☒☑Mei"


def test_signs_typed_in_a_symbol_font_are_legible(reading):
    assert reading(paragraph(run("5 \uf06dg", '<w:rFonts w:ascii="Symbol"/>'))) == "5 μg"


def test_a_blank_bullet_is_not_a_new_item(reading):
    body = item("Item") + item("More", 1)
    assert reading(body, numbering=lists(("bullet", "•"), ("bullet", " "))) == "- Item\n\n   More"


def test_an_equation_is_latex(reading):
    x, two = "<m:r><m:t>x</m:t></m:r>", "<m:r><m:t>2</m:t></m:r>"
    square = f"<m:sSup><m:e>{x}</m:e><m:sup>{two}</m:sup></m:sSup>"
    fraction = f"<m:f><m:num>{square}</m:num><m:den><m:rad><m:deg/><m:e>{two}</m:e></m:rad></m:den></m:f>"
    assert reading(paragraph(f"<m:oMath>{fraction}</m:oMath>")) == r"$\frac{{x}^{2}}{\sqrt{2}}$"


def test_a_chart_is_a_table_of_its_values(reading):
    data = CategoryChartData()
    data.categories = [date(2024, 1, 31), date(2024, 2, 29)]
    data.add_series("Sales", [4, 5.5])
    data.add_series("Costs", [None, 3])
    text = reading(paragraph(drawing('<c:chart r:id="chart"/>')), chart=data.xml_bytes(XL_CHART_TYPE.LINE).decode())
    assert text.splitlines() == [
        "[line chart]",
        "",
        "|  | Sales | Costs |",
        "| --- | --- | --- |",
        "| 2024-01-31 | 4 |  |",
        "| 2024-02-29 | 5.5 | 3 |",
    ]


def test_a_diagram_is_an_outline(reading):
    points = "".join(f'<d:pt modelId="{n}"><d:t><a:p><a:r><a:t>{n}</a:t></a:r></a:p></d:t></d:pt>' for n in "BA")
    model = f'<d:ptLst><d:pt modelId="0" type="doc"/>{points}</d:ptLst>'
    model += '<d:cxnLst><d:cxn srcId="0" destId="A"/><d:cxn srcId="A" destId="B"/></d:cxnLst>'
    assert reading(paragraph(drawing('<d:relIds r:dm="data"/>')), data=model) == "[diagram]\n- A\n  - B"


def test_what_is_not_text_is_named_in_place(reading):
    sheet = '<w:r><w:object><o:OLEObject ProgID="Excel.Sheet.12"/></w:object></w:r>'
    body = paragraph(sheet + drawing('<c:chart r:id="missing"/>')) + '<w:altChunk r:id="annex"/>'
    assert reading(body, annex="") == "[embedded object: Excel.Sheet.12][drawing]\n\n[embedded document: annex.xml]"


def test_a_strict_document_reads_like_any_other(reading):
    assert reading(item("Strict"), STRICT, numbering=lists(("decimal", "%1."))) == "1. Strict"


def test_an_entity_cannot_bring_in_another_file(reading, tmp_path):
    (tmp_path / "private.txt").write_text("private")
    prolog = f'<!DOCTYPE d [<!ENTITY e SYSTEM "{(tmp_path / "private.txt").as_uri()}">]>'
    assert reading(paragraph("a&e;b"), prolog=prolog) == "ab"


def test_an_archive_of_something_else_is_refused_with_the_cause(tmp_path):
    with ZipFile(tmp_path / "photos.docx", "w") as archive:
        archive.writestr("cat.jpg", "")
    with pytest.raises(ToolError, match="holds no Word document"):
        read(tmp_path / "photos.docx")


def test_raised_text_is_a_superscript(reading):
    raised = run("6", '<w:position w:val="8"/>')
    assert reading(f"<w:p>{run('10')}{raised}</w:p>") == "10<sup>6</sup>"
