"""The demo's attachments. The town, its ferry and every figure are made up."""

from pathlib import Path

import openpyxl
from PIL import Image, ImageDraw, ImageFont

from athlete_tools.documents.docx import writing as word
from athlete_tools.documents.pdf import writing as pdf
from athlete_tools.documents.pptx import writing as slides

RIDERS = [("Day", "Riders"), ("Monday", 1840), ("Tuesday", 1710), ("Wednesday", 2125), ("Thursday", 2290)]
DOCUMENTS = {
    "council.pdf": (pdf, "# Council minutes\n\nThe council approved 4.2 million for a second electric ferry."),
    "interview.docx": (word, "# Interview notes\n\nThe crew says that one charge lasts for 14 crossings."),
    "operator.pptx": (slides, "# Ferry plan\n\n## Next steps\n\n- Night service starts with 6 departures in March."),
}
SCREENSHOT = "The app shows 97 percent of trips on time."


def write(folder: Path) -> list[Path]:
    """Write the attachments into a folder, and return their paths."""
    for name, (writer, markdown) in DOCUMENTS.items():
        (folder / name).write_bytes(writer.write(markdown, Path))

    screen = Image.new("RGB", (900, 160), "white")
    ImageDraw.Draw(screen).text((40, 55), SCREENSHOT, "black", ImageFont.load_default(38))
    screen.save(folder / "screenshot.png")

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("First week")
    for row in RIDERS:
        sheet.append(row)
    book.save(folder / "riders.xlsx")
    return [folder / name for name in (*DOCUMENTS, "screenshot.png", "riders.xlsx")]
