"""Opens a file as its type without reading it out. Each function raises if the file is broken."""

from pathlib import Path
from typing import Any

from athlete.errors import ToolError


def slides(path: Path) -> None:
    import pptx

    pptx.Presentation(str(path))


def pdf(path: Path) -> None:
    with unlocked_pdf(path) as document:
        document[len(document) - 1].close()


def unlocked_pdf(path: Path) -> Any:
    import pypdfium2

    try:
        return pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise ToolError(f"{path.name} needs a password. Save a copy without one.") from None
        raise


def image(path: Path) -> None:
    from PIL import Image

    with Image.open(path) as picture:
        picture.load()


def archive(path: Path) -> None:
    import zipfile

    zipfile.ZipFile(path).close()
