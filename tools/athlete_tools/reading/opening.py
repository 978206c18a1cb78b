"""Opens a file as its type without reading it out. Each function raises if the file is broken."""

from pathlib import Path


def slides(path: Path) -> None:
    import pptx

    pptx.Presentation(str(path))


def pdf(path: Path) -> None:
    import pypdfium2

    with pypdfium2.PdfDocument(path) as document:
        document[len(document) - 1].close()


def image(path: Path) -> None:
    from PIL import Image

    with Image.open(path) as picture:
        picture.load()


def archive(path: Path) -> None:
    import zipfile

    zipfile.ZipFile(path).close()
