"""Opens a file as its type without reading it out. Each function raises if the file is broken."""

from pathlib import Path
from typing import Any

from athlete.errors import ToolError

KINDS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF")  # Pillow hands some others to outside programs


def slides(path: Path) -> None:
    import pptx

    pptx.Presentation(str(path))


def pdf(path: Path) -> None:
    with unlocked_pdf(path) as document:
        document[len(document) - 1].close()


def unlocked_pdf(path: Path) -> Any:
    """Open a PDF, or raise ToolError if it needs a password."""
    import pypdfium2

    try:
        return pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise ToolError(f"{path.name} needs a password. Save a copy without one.") from None
        raise


def image(path: Path) -> None:
    with lazy_image(path) as picture:
        picture.load()


def lazy_image(path: Path) -> Any:
    """Open an image without loading its pixels yet."""
    from PIL import Image, ImageFile

    # As viewers do, pass over a PNG's metadata with a bad checksum. The pixels load later, and must be whole.
    ImageFile.LOAD_TRUNCATED_IMAGES = True
    try:
        return Image.open(path, formats=KINDS)
    except Image.DecompressionBombError:
        raise ToolError(f"{path.name} has too many pixels to read. Scale it to under 170 million.") from None
    finally:
        ImageFile.LOAD_TRUNCATED_IMAGES = False


def archive(path: Path) -> None:
    import zipfile

    zipfile.ZipFile(path).close()
