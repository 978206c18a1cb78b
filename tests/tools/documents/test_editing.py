import io
import zipfile
from datetime import datetime

import docx
import openpyxl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from athlete.errors import ToolError
from athlete_tools.documents.docx.writing import editing as word
from athlete_tools.documents.docx.writing import write
from athlete_tools.documents.xlsx.writing import editing as sheets
from athlete_tools.documents.xlsx.writing import formulas, workbook
from athlete_tools.documents.xlsx.writing.arguments import Chart, Formatted
from tests.standins.model import call


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def values(path, sheet):
    return [list(row) for row in openpyxl.load_workbook(path, data_only=True)[sheet].values]


def change(path, sheet="Data", cells=None, rows=(), new_sheet=False):
    data, report = sheets.edit(path, sheet, cells or {}, rows, new_sheet)
    path.write_bytes(data)
    return report


def ledger(path, formula="=Data!B2*2"):
    with xlsxwriter.Workbook(path) as book:
        data = book.add_worksheet("Data")
        data.add_table("A1:B3", {"data": [["a", 1], ["b", 2]], "columns": [{"header": "Item"}, {"header": "Cost"}]})
        data.write("B3", 2, book.add_format({"num_format": "0.00", "italic": True}))
        data.write_comment("A2", "Checked")
        data.merge_range("D1:E1", "Merged")
        chart = book.add_chart({"type": "pie"})
        chart.add_series({"values": "=Data!$B$2:$B$3"})
        data.insert_chart("G2", chart)
        book.add_worksheet("Near").write_formula("A1", formula, None, 2)
        book.add_worksheet("Far").write_formula("A1", "=Near!A1+1", None, 3)
        book.add_worksheet("Apart").write_formula("A1", "=RAND()", None, 0.5)
    return path


async def test_a_workbook_has_typed_cells_results_and_charts_and_can_be_edited(use, project):
    rows = [
        ["Id", "Day", "Paid", "Sum"],
        ["007", "2024-02-29", True, 1.5],
        [110101199003074321, "=1+1", "<r>&</r>", {"formula": "=d2*2", "format": "0.0%"}],
    ]
    chart = {"type": "column", "x": "Id", "y": ["Sum"]}
    edit = call("edit_spreadsheet", path="a.xlsx", cells={"D2": 4})
    await use(call("write_spreadsheet", path="a.xlsx", sheets={"账": rows}, charts=[chart]), edit)
    assert values(project / "a.xlsx", "账")[1:] == [
        ["007", datetime(2024, 2, 29), True, 4],
        ["110101199003074321", "=1+1", "<r>&</r>", 8],
    ]
    assert "xl/charts/chart1.xml" in parts(project / "a.xlsx")


def test_csv_text_cannot_run_as_a_formula(tmp_path):
    data, _ = workbook.write(tmp_path / "a.csv", {"a": [["名", "=1+1", "@x", -3, "-3.5", None]]}, [])
    assert data.decode() == "\ufeff名,'=1+1,'@x,-3,-3.5,\r\n"


@pytest.mark.parametrize(
    ("book", "charts", "cause"),
    [
        ({"a/b": [[1]]}, [], "cannot name a sheet"),
        ({"a": [[1]], "A": [[1]]}, [], "is taken"),
        ({"a": [[Formatted(formula="=SUM(A1")]]}, [], "cannot be read"),
        ({"a": [["x"], [1]]}, [Chart("pie", "x", ["y"])], "headings of 'a'"),
    ],
)
def test_a_workbook_that_excel_would_reject_is_refused(tmp_path, book, charts, cause):
    with pytest.raises(ToolError, match=cause):
        workbook.write(tmp_path / "a.xlsx", book, charts)


def test_only_arithmetic_on_ranges_makes_an_array_formula():
    assert all(map(formulas.is_array, ["SUM(A1:A3*B1:B3)", 'MAX(IF(A1:A3="x",B1:B3))']))
    assert not any(map(formulas.is_array, ["SUM(A1:A3)/2", 'COUNTIF(A:A,">1")+1', "SUMIF(A:A,B1+1,C:C)/2"]))


def test_an_edit_recalculates_what_depends_on_it_and_keeps_the_rest(tmp_path):
    before = parts(path := ledger(tmp_path / "a.xlsx"))
    change(path, cells={"B2": 10}, rows=[["c", 3]])
    changed = {name.rpartition("/")[2] for name, data in parts(path).items() if before[name] != data}
    assert changed <= {"sheet1.xml", "sheet2.xml", "sheet3.xml", "workbook.xml", "styles.xml", "table1.xml"}
    assert values(path, "Far") == [[21]]
    sheet = openpyxl.load_workbook(path)["Data"]
    assert (sheet["B4"].number_format, sheet["B4"].font.i, sheet.tables["Table1"].ref) == ("0.00", True, "A1:B4")


def test_results_that_cannot_be_calculated_are_not_left_stale(tmp_path):
    path = ledger(tmp_path / "a.xlsx", "=MYMACRO(Data!B2)")
    assert "MYMACRO" in change(path, cells={"B2": 10})
    assert [values(path, name) for name in ("Near", "Far", "Apart")] == [[[None]], [[None]], [[0.5]]]


def test_formulas_that_were_filled_down_outlive_their_first_cell(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Data"
    book.active.append([1, "=A1*2"])
    book.active.append([5, "=A2*2"])
    book.save(path := tmp_path / "a.xlsx")
    files = parts(path)
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in files.items():
            first = data.replace(b"<f>A1*2", b'<f t="shared" si="0" ref="B1:B2">A1*2')
            archive.writestr(name, first.replace(b"<f>A2*2</f>", b'<f t="shared" si="0"/>'))
    change(path, cells={"B1": 0})
    assert values(path, "Data") == [[1, 0], [5, 10]]


def test_a_sheet_is_added(tmp_path):
    path = ledger(tmp_path / "a.xlsx")
    change(path, "New", rows=[["Day", "Sum"], ["2024-01-02", Formatted(formula="=SUM(Data!B2:B3)")]], new_sheet=True)
    assert values(path, "New") == [["Day", "Sum"], [datetime(2024, 1, 2), 3]]


@pytest.mark.parametrize(("cell", "cause"), [("E1", "Set D1"), ("A1", "Excel table"), ("A1:B2", "one cell")])
def test_a_cell_that_cannot_be_set_is_refused(tmp_path, cell, cause):
    with pytest.raises(ToolError, match=cause):
        change(ledger(tmp_path / "a.xlsx"), cells={cell: "x"})


@given(st.lists(st.text("ab\t", max_size=4), max_size=5), st.text("ab\t", min_size=1, max_size=3), st.text("abc\n"))
def test_replacing_across_runs_is_replacing_in_the_text(runs, old, new):
    paragraph = docx.text.paragraph.Paragraph(docx.oxml.OxmlElement("w:p"), None)
    for text in runs:
        paragraph.add_run(text)
    assert word._replace_in(paragraph._p, old, new) == "".join(runs).count(old)
    assert paragraph.text == "".join(runs).replace(old, new)


async def test_text_is_replaced_everywhere_and_keeps_its_look(use, project):
    document = docx.Document()
    paragraph = document.add_paragraph("Due in ")
    paragraph.add_run("May").bold = True
    document.add_table(1, 1).cell(0, 0).text = document.sections[0].header.paragraphs[0].text = "in May"
    document.save(project / "a.docx")
    edit = call("edit_docx", path="a.docx", action="replace_text", old_string="in May", new_string="in June")
    assert "Replaced 3" in await use(edit)
    runs = docx.Document(project / "a.docx").paragraphs[0].runs
    assert [(run.text, run.bold) for run in runs] == [("Due in ", None), ("June", True)]


def test_sections_are_replaced_extended_and_added_around_breaks_and_comments(tmp_path):
    document = docx.Document(io.BytesIO(write("# A\n\nold\n\n## Sub\n\nolder\n\n# B\n\nkept", None)))
    document.add_comment(document.paragraphs[1].runs, "Why?")
    document.paragraphs[3]._p.set_sectPr(document.sections[0]._sectPr.clone())
    document.save(path := tmp_path / "a.docx")
    for edit in [
        ("replace_section", "a", "# A\n\nnew\n\n# Deep", ""),
        ("append_to_section", "A > Deep", "more", ""),
        ("add_section", "C", "between", "A"),
        ("append", "", "end", ""),
    ]:
        path.write_bytes(word.edit(path, *edit, None)[0])
    document = docx.Document(path)
    assert [p.text for p in document.paragraphs] == ["A", "new", "Deep", "more", "C", "between", "", "B", "kept", "end"]
    assert document.paragraphs[2].style.name == "Heading 2"
    assert len(document.sections) == 2
    assert document.element.xpath("//w:commentReference")


def test_a_missing_or_ambiguous_heading_lists_the_headings(tmp_path):
    (path := tmp_path / "a.docx").write_bytes(write("# A\n\n## Notes\n\n## Notes\n\n# B", None))
    for heading in ("Notes", "Nowhere"):
        with pytest.raises(ToolError, match=r"A > Notes \[3\]; B"):
            word.edit(path, "append_to_section", heading, "x", "", None)
    assert word.edit(path, "append_to_section", "Notes [3]", "x", "", None)


async def test_a_formula_given_as_text_is_pointed_out(use):
    results = await use(
        call("write_spreadsheet", path="a.xlsx", sheets={"Data": [["Sum"], ["=1+1"]]}),
        call("edit_spreadsheet", path="a.xlsx", cells={"A3": "=2+2"}),
    )
    assert all("stay text" in result for result in results)


@pytest.mark.parametrize(("columns", "breaks"), [(1, [21, 41, 61]), (8, [41])])
def test_printed_pages_end_between_charts(tmp_path, columns, breaks):
    rows = [["Month", *(f"Sales of {n}" for n in range(columns))], ["May", *range(columns)]]
    data, _ = workbook.write(tmp_path / "a.xlsx", {"a": rows}, [Chart(type="line", x="Month", y=["Sales of 0"])] * 4)
    assert [each.id for each in openpyxl.load_workbook(io.BytesIO(data)).active.row_breaks.brk] == breaks
