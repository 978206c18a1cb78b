"""Small documents, made on the spot."""

import io

import docx
import openpyxl
from PIL import Image


def workbook(**sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(file := io.BytesIO())
    return file.getvalue()


def word(text, nested=""):
    document = docx.Document()
    document.add_paragraph(text)
    if nested:
        document.add_table(1, 1).cell(0, 0).add_table(1, 1).cell(0, 0).text = nested
    document.save(file := io.BytesIO())
    return file.getvalue()


def words_of(data):
    return "\n".join(paragraph.text for paragraph in docx.Document(io.BytesIO(data)).paragraphs)


def picture(colour="red", kind="png"):
    Image.new("RGB", (64, 48), colour).save(file := io.BytesIO(), kind)
    return file.getvalue()
