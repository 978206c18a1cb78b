"""The demo's attachments: the made-up books of a made-up bakery."""

from pathlib import Path

import docx
import openpyxl

SALES = {
    "North": [("July", 1840, 21160), ("August", 1710, 19665), ("September", 2125, 24438)],
    "South": [("July", 1290, 14835), ("August", 1475, 16963), ("September", 1530, 17595)],
}
TARGETS = {"North": 62000, "South": 52000}


def write(folder: Path) -> list[Path]:
    book = openpyxl.Workbook(write_only=True)
    for region, rows in SALES.items():
        sheet = book.create_sheet(region)
        for row in [("Month", "Orders", "Revenue"), *rows]:
            sheet.append(row)
    book.save(sales := folder / "sales.xlsx")

    memo = docx.Document()
    memo.add_heading("Targets for the third quarter")
    table = memo.add_table(0, 2)
    for region, target in [("Region", "Target"), *TARGETS.items()]:
        name, figure = table.add_row().cells
        name.text, figure.text = region, str(target)
    memo.save(str(targets := folder / "targets.docx"))
    return [sales, targets]
