"""Spreadsheets become Markdown with true values and totals that are exact or say why they may not be."""

import datetime as dt
import re
import zipfile
from decimal import Decimal

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openpyxl.chart import BarChart, Reference
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from athlete.errors import ToolError
from athlete_tools.documents.xlsx.reading import read

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def ods(path, rows, manifest=""):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", f"<manifest:manifest>{manifest}</manifest:manifest>")
        archive.writestr("content.xml", f'<office:body><table:table table:name="S">{rows}</table:table></office:body>')
    return path


def ods_row(value, down=0, right=0):
    above = f'<table:table-row table:number-rows-repeated="{down}"><table:table-cell/></table:table-row>'
    left = f'<table:table-cell table:number-columns-repeated="{right}"/>'
    cell = f'<table:table-cell office:value-type="float" office:value="{value}"/>'
    return f"{above if down else ''}<table:table-row>{left if right else ''}{cell}</table:table-row>"


def bullet(text, name):
    return next(line for line in text.splitlines() if line.startswith(f"- {name}: "))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("sheets")


@pytest.fixture(scope="module")
def xlsx(folder):
    def save_and_read(book, edits=(), **options):
        path = folder / "book.xlsx"
        (workbook(Data=book) if isinstance(book, list) else book).save(path)
        with zipfile.ZipFile(path) as archive:
            parts = {name: archive.read(name).decode() for name in archive.namelist()}
        with zipfile.ZipFile(path, "w") as archive:
            for name, xml in parts.items():
                for pattern, replacement in edits if "worksheets/" in name else ():
                    xml = re.sub(pattern, replacement, xml)
                archive.writestr(name, xml)
        return read(path, **options)

    return save_and_read


@pytest.fixture(scope="module")
def csv(folder):
    def save_and_read(text, encoding="utf-8", name="table.csv", **options):
        (folder / name).write_bytes(text.encode(encoding))
        return read(folder / name, **options)

    return save_and_read


@pytest.fixture(scope="module")
def amounts(csv):
    return lambda *cells: bullet(csv("Item;Amount\n" + "".join(f"thing;{cell}\n" for cell in cells)), "Amount")


def test_a_table_under_a_title_keeps_its_real_rows_and_columns(xlsx):
    rows = [[], [None, "Sales"], [], [None, "Item", "Revenue"], [None, "a|b\nc", 0.1], [], [None, "Tea", 0.2]]
    assert xlsx(rows).splitlines() == [
        "## Sheet: Data",
        "4 rows, 2 columns, B2:C7, visible. Header in row 4. The table shows columns B:C.",
        "Row 2: Sales",
        "",
        "| # | Item | Revenue |",
        "|---|---|---|",
        r"| 5 | a\|b<br>c | 0.1 |",
        "| 7 | Tea | 0.2 |",
        "",
        "Totals:",
        "- Revenue: sum 0.3, min 0.1, max 0.2, 2 numbers",
    ]


def test_every_sheet_is_named_whether_hidden_empty_or_a_chart(xlsx):
    book = workbook(Front=[["n"], [1]], Secret=[["answer"], [42]], Blank=[])
    book["Secret"].sheet_state = "hidden"
    chart = BarChart()
    chart.add_data(Reference(book["Front"], 1, 1, 1, 2))
    book.create_chartsheet("Plot").add_chart(chart)
    text = xlsx(book)
    assert "## Sheet: Secret\n2 rows, 1 column, A1:A2, hidden." in text and "| 2 | 42 |" in text
    assert "## Sheet: Blank\nEmpty" in text
    assert re.search("## Sheet: Plot\n.*chart sheet", text)


def test_one_sheet_can_be_asked_for_and_an_unknown_name_lists_the_real_ones(xlsx):
    book = workbook(First=[["a"]], Second=[["b"]])
    assert re.findall("## Sheet: (.*)", xlsx(book, sheet="second")) == ["Second"]
    with pytest.raises(ToolError, match="'First', 'Second'"):
        xlsx(book, sheet="Third")


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (3.0, None, "3"),
        (0.1 + 0.2, None, "0.3"),
        (100.1 - 100, None, "0.1"),
        (1e-7, None, "0.0000001"),
        (1234567890123.45, None, "1234567890123.45"),
        (4111111111111111, None, "4111111111111111"),
        ("00123", None, "00123"),
        (123, "00000", "00123"),
        (0.125, "0.0%", "12.5%"),
        (12, '0"%"', "12"),
        (True, None, "TRUE"),
        ("#DIV/0!", None, "#DIV/0!"),
        (dt.date(2024, 2, 29), None, "2024-02-29"),
        (dt.datetime(2024, 2, 29, 13, 5), None, "2024-02-29 13:05:00"),
        (dt.time(9, 30), None, "09:30:00"),
        (dt.timedelta(hours=30, minutes=5), None, "30:05:00"),
    ],
)
def test_a_cell_shows_its_true_value(xlsx, value, number_format, shown):
    book = workbook(Data=[["Value"], [value]])
    if number_format:
        book["Data"]["A2"].number_format = number_format
    assert f"| 2 | {shown} |" in xlsx(book)


def test_dates_in_the_1904_system_are_true(xlsx):
    book = workbook(Data=[["Day"], [dt.date(2021, 1, 1)]])
    book.epoch = CALENDAR_MAC_1904
    assert "| 2 | 2021-01-01 |" in xlsx(book)


def test_an_integer_too_long_for_a_float_keeps_every_digit(xlsx):
    assert "| 2 | 110101199003071234 |" in xlsx([["ID"], [7]], [("<v>7<", "<v>110101199003071234<")])


@pytest.mark.parametrize(
    "edits",
    [[], [("<v></v>|<v ?/>", "<v>0</v>")], [(r"<(/?)(?=\w)", r"<\1x:"), ("xmlns=", "xmlns:x=")]],
    ids=["no value", "zero as a placeholder", "prefixed XML"],
)
def test_a_formula_that_was_never_calculated_is_shown_and_not_counted(xlsx, edits):
    text = xlsx([["Item", "Cost"], ["Tea", 4], ["Sum", "=IF(B2>0,B2)"]], edits)
    assert "No cached value for 1 formula" in text and "| 3 | Sum | =IF(B2>0,B2) |" in text
    assert "1 cell not counted" in bullet(text, "Cost")


def test_a_calculated_formula_shows_its_result_even_if_that_is_empty_text(xlsx):
    edits = [("(A2</f>)(<v></v>|<v ?/>)", r"\1<v>8</v>"), ('r="C2"', 'r="C2" t="str"')]
    text = xlsx([["a", "b", "c"], [4, "=2*A2", '=""']], edits)
    assert "| 2 | 4 | 8 |  |" in text and "cached" not in text


@pytest.mark.parametrize("address", ["XFD1048576", "Z1048576"])
def test_a_stray_cell_far_away_is_read_like_any_other(xlsx, address):
    book = workbook(Data=[["Item", "Cost"], ["Tea", 4]])
    book["Data"][address] = "stray"
    text = xlsx(book)
    assert "| 1048576 |  |  | stray |" in text and "- Cost: sum 4," in text


def test_an_ods_file_is_read_or_the_obstacle_is_named(folder):
    path = folder / "book.ods"
    assert "| 4 | 2.5 |" in read(ods(path, ods_row(2.5, down=3, right=2)))
    with pytest.raises(ToolError, match="stray cell"):
        read(ods(path, ods_row(1) + ods_row(2, down=1_000_000, right=16_000)))
    with pytest.raises(ToolError, match="password"):
        read(ods(path, "", "<manifest:file-entry><manifest:encryption-data/></manifest:file-entry>"))


def test_a_file_is_read_by_its_content_when_its_name_misleads(csv, folder):
    assert "| 2 | Tea | 4 |" in csv("Item\tCost\nTea\t4\n", name="export.xls")
    workbook(Data=[["Item", "Cost"], ["Tea", 4]]).save(folder / "export.xls")
    assert "| 2 | Tea | 4 |" in read(folder / "export.xls")
    with pytest.raises(ToolError, match="HTML"):
        csv("<html><table></table></html>", name="export.xls")
    with pytest.raises(ToolError, match="not text"):
        csv("".join(map(chr, range(256))) * 4, "latin-1")


LONG = "Name,Amount,Note\n" + "".join(f"row {n},{n}.01,fine\n" for n in range(2, 5002))


def test_a_large_sheet_gives_its_ends_how_to_read_on_and_totals_of_all_rows(csv):
    text = csv(LONG)
    assert len(text) <= 20_000 and "| 2 | row 2 |" in text and "| 5001 | row 5001 |" in text
    assert bullet(text, "Amount") == "- Amount: sum 12507550, min 2.01, max 5001.01, 5000 numbers"
    following = re.search(r'range="((\d+):\d+)"', text)
    assert f"| {int(following[2]) - 1} | row" in text and f"| {following[2]} | row" not in text
    assert f"| {following[2]} | row" in csv(LONG, cells=following[1])


def test_a_range_keeps_the_header_and_has_totals_of_its_own(csv):
    text = csv(LONG, cells="$b$100:C101")
    assert "| # | Amount | Note |\n|---|---|---|\n| 100 | 100.01 | fine |\n| 101 | 101.01 | fine |\n\n" in text
    assert "- Amount: sum 201.02," in text
    assert "| 100 | row 100 | 100.01 | fine |" in csv(LONG, cells="100:101")
    assert "| 5001 | 5001.01 |" in csv(LONG, cells="B:B")
    assert "holds no" in csv(LONG, cells="X:Z") and "holds no" in csv(LONG, cells="9000:9100")


@pytest.mark.parametrize("cells", ["top ten", "A0", "1:2:3", "A1:", "ABCD1"])
def test_a_bad_range_is_answered_with_examples(csv, cells):
    with pytest.raises(ToolError, match="A100:F200"):
        csv("a,b\n", cells=cells)


def test_many_sheets_share_the_budget_and_are_all_named(xlsx):
    text = xlsx(workbook(**{f"S{n}": [["Note", "n"], *[["words " * 20, 7]] * 8] for n in range(80)}))
    assert len(text) <= 20_000 and text.count("## Sheet: ") == 80


def test_a_very_wide_sheet_or_long_cell_is_cut_and_says_so(csv):
    wide = csv("\n".join([",".join(f"column{n}" for n in range(3000)), *[",".join(["7"] * 3000)] * 3]))
    assert len(wide) <= 20_000 and "| 2 | 7 |" in wide and "Not every column" in wide
    long = "Note,n\n" + "x" * 150_000 + ",1\n"
    assert len(csv(long)) < 1000 and "cut at" in csv(long)
    assert "x" * 150_000 in csv(long, cells="A2")


@pytest.mark.parametrize(
    ("encoding", "header", "record"),
    [
        ("gbk", "姓名,城市", "张伟,北京市朝阳区"),
        ("cp1252", "Société,Ville", "Café Müller – €,Besançon"),
        ("shift_jis", "名前,住所", "佐藤さくら,東京都"),
        ("utf-16", "姓名,Ville", "张伟,Besançon"),
        ("utf-8-sig", "Name,Ville", "Zoë,Orléans"),
    ],
)
def test_a_csv_gives_its_exact_text_in_any_encoding(csv, encoding, header, record):
    text = csv(f"{header}\r\n{record}\r\n", encoding)
    assert f"| # | {header.replace(',', ' | ')} |" in text and f"| 2 | {record.replace(',', ' | ')} |" in text


@pytest.mark.parametrize(
    "text",
    [
        "Item;Cost\nTea, green;1,5\nJam, red;2,25\n",
        "Item\tCost\rTea, green\t1.5\rJam\t2.25\r",
        "sep=|\nItem|Cost\nTea, green|1.5\nJam|2.25\n",
        'Item, Cost,\n"Tea, green", 1.5,\n \nJam, 2.25,\n,,\n',
        "Costs, by item, 2024\n\nItem;Cost\nTea, green;1.5\nJam;2.25\n",
        "Exported;2024-01-31\nAccount;4711\n\nItem;Cost\nTea, green;1.5\nJam;2.25\n",
    ],
)
def test_the_separator_and_the_header_of_a_csv_are_found(csv, text):
    result = csv(text)
    assert "| # | Item | Cost |" in result and "| Tea, green |" in result and "- Cost: sum 3.75," in result


def test_a_single_column_is_not_split_at_its_decimal_commas(csv):
    assert "- Cost: sum 3.75," in csv("Cost\n1,5\n2,25\n")


def test_a_malformed_csv_loses_no_row_and_says_what_is_wrong(csv):
    unclosed = csv('Item,Cost\n"Tea,4\nJam,5\n')
    assert "| 3 | Jam | 5 |" in unclosed and "quote" in unclosed
    assert "(first: row 3)" in csv("Item,Cost\nTea,4\nCar,1,200\nJam,5\n")


@pytest.mark.parametrize("names", ["2023,2024,2025", "1,2,3", "1月,2月,3月"])
def test_years_and_months_can_be_headers(csv, names):
    assert f"- {names.split(',')[0]}: sum 12," in csv(f"Region,{names}\nEast,5,6,7\nWest,7,8,9\n")


def test_without_a_header_the_first_row_is_counted(csv):
    text = csv("Tea,4\nJam,5\n")
    assert "No header row" in text and "- (B): sum 9," in text


def test_tables_under_one_another_are_added_up_apart(csv):
    text = csv("Item,Cost\nTea,4\nJam,5\n\nStaff\nName,Age\nAda,36\nBo,41\n")
    assert "- Cost (rows 2:3): sum 9," in text and "- Age (rows 7:8): sum 77," in text


@pytest.mark.parametrize(
    ("cells", "start", "remark"),
    [
        (["1,234.50", "1,000"], "sum 2234.5,", ""),
        (["1.234,50 €", "1.000"], "sum 2234.5,", "in €; read with decimal commas"),
        (["1\xa0234,5", "1'000"], "sum 2234.5,", ""),
        (["12,34,567", "1e3"], "sum 1235567,", ""),
        (["$500", "($120.50)", "$ (9.50)", "-$20"], "sum 350,", "in $"),
        (["１２", "−2", "3-"], "sum 7,", ""),
        (["12.5%", "7 %"], "sum 19.5,", "in %"),
        (["1.234", "2"], "sum 3.234,", "if it means 1234 the sum is 1236"),
        (["1,234", "2"], "sum 1236,", "if it means 1.234 the sum is 3.234"),
        (["5", "n/a", "7", "about 3", "NaN", "007"], "sum 12,", '4 cells not counted, such as "n/a"'),
    ],
)
def test_numbers_are_added_as_people_write_them(amounts, cells, start, remark):
    line = amounts(*cells)
    assert line.startswith(f"- Amount: {start}") and remark in line
    assert ("ambiguous" in line) == ("if it means" in remark)


def test_different_units_are_never_added_together(csv):
    assert re.findall(r"sum (\d+).*in (.)", csv("Item,Cost\na,$5\nb,€70\nc,$6\n")) == [("11", "$"), ("70", "€")]


@pytest.mark.parametrize(
    ("rows", "total", "remark"),
    [
        ("a,x,12 b,y,7 c,z,30 合计,,49", 49, "row 5 left out"),
        ("a,x,12 b,y,7 c,z,30 Gesamt,all,49", 49, "(if data, the sum is 98)"),
        ("All,all,49 a,x,12 b,y,7 c,z,30", 49, "row 2 left out"),
        ("a,x,10 b,x,20 East,x,30 c,y,5 d,y,6 West,y,11 All,z,41", 41, "rows 4, 7, 8 left out"),
        ("a,x,3 b,x,4 c,x,7 East,x,14 d,y,5 e,y,6 West,y,11 All,z,25", 25, "rows 5, 8, 9 left out"),
        ("a,x,100 b,x,250 Net,x,350 Tax,x,35 Due,x,385", 385, "rows 4, 6 left out"),
        ("a,x,10 b,x,25 East,,35 c,y,5 West,,5 All,,40", 40, "rows 4, 6, 7 left out"),
        ("a,x,12 b,y,7 c,z,32 Sum,,51 Mean,,17", 68, "row 6 counted, but may be the sheet's own summary"),
        ("a,x,33.3 b,y,33.3 c,z,33.3 Sum,all,100", 199.9, "(if so, the sum is 99.9)"),
        ("a,x,12 b,y,7 c,z,30 Stale,,42", 91, "(if so, the sum is 49)"),
        ("a,x,10 b,y,20 c,z,30", 60, "(if so, the sum is 30)"),
    ],
)
def test_a_sheets_own_totals_are_found_by_arithmetic_and_reported(csv, rows, total, remark):
    line = bullet(csv("Item,Kind,Cost\n" + rows.replace(" ", "\n")), "Cost")
    assert line.startswith(f"- Cost: sum {total},") and remark in line


@pytest.mark.parametrize("values", [[1, 2, 3, 4], [5, 8, 13, 2, 9], [5, 5, 5], [0, 4, 4, 1], [3, -1, 2, 7, -3, 4]])
def test_a_record_that_equals_a_sum_by_chance_is_counted(amounts, values):
    assert (
        amounts(*values) == f"- Amount: sum {sum(values)}, min {min(values)}, max {max(values)}, {len(values)} numbers"
    )


@quick
@given(
    cents=st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=12),
    marks=st.sampled_from([",.", ".,", " ,", "'."]),
    negative=st.sampled_from(["-{}", "({})", "{}-"]),
)
def test_the_true_sum_is_always_stated_whatever_the_notation(amounts, cents, marks, negative):
    values = [Decimal(each).scaleb(-2) for each in cents]
    digits = [f"{abs(value):,.2f}".translate(str.maketrans(",.", marks)) for value in values]
    line = amounts(*(negative.format(text) if value < 0 else text for value, text in zip(values, digits, strict=True)))
    assert sum(values) in map(Decimal, re.findall(r"sum (?:is )?(-?[\d.]+)", line))


@quick
@given(st.lists(st.integers(1, 10**9), min_size=2, max_size=15))
def test_a_total_row_is_never_counted_twice(csv, cents):
    values = [Decimal(each).scaleb(-2) for each in cents]
    text = csv("Item,Kind,Cost\n" + "".join(f"a,b,{value}\n" for value in values) + f"Sum,,{sum(values)}\n")
    assert Decimal(re.search(r"Cost: sum ([\d.]+),", text)[1]) == sum(values)
