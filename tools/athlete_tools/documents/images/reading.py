"""Reads a picture's text, and shrinks it for a model that can see."""

import io
from functools import partial
from pathlib import Path

from PIL import Image, ImageOps

from athlete_tools.documents import formats, integrity
from athlete_tools.documents.images import ocr
from athlete_tools.documents.page_ranges import chosen

PREVIEW_SIDE = 1568
PREVIEW_BYTES = 1_000_000


def read(path: Path, pages: str | None = None) -> str:
    """Return an image's size and the text in it. A TIFF with several frames is read page by page."""
    reader = ocr.Reader()
    with integrity.lazy_image(path) as picture:
        frames = getattr(picture, "n_frames", 1)
        if frames > 1 and picture.format == "TIFF":
            return "\n\n".join(
                f"## Page {number}\n\n{reader.read(number, partial(_upright, picture, number - 1))}"
                for number in chosen(pages, frames)
            )
        first = _upright(picture)
        note = f"; only the first of its {frames} frames was read" if frames > 1 else ""
        return f"[image: {first.width} × {first.height} pixels{note}]\n\n{reader.read(1, lambda: first)}"


def preview(path: Path) -> bytes:
    """Shrink an image for the model. It is a PNG, which keeps small print sharp, or a JPEG if that is too large."""
    with formats.guarded(path), integrity.lazy_image(path) as original:
        picture = _upright(original)
    picture.thumbnail((PREVIEW_SIDE, PREVIEW_SIDE))
    for kind, quality in (("PNG", 0), ("JPEG", 85), ("JPEG", 60), ("JPEG", 20)):
        file = io.BytesIO()
        picture.save(file, kind, quality=quality)
        if file.tell() < PREVIEW_BYTES:
            break
    return file.getvalue()


def _upright(picture: Image.Image, frame: int = 0) -> Image.Image:
    """Return a frame as a viewer shows it, in RGB and without metadata."""
    picture.seek(frame)
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I;16"):  # converting would clip it to white
        picture = picture.convert("I").point(lambda level: level / 256).convert("L")
    picture = picture.convert("RGBA")
    alpha = picture.getchannel("A")
    least_alpha, _ = alpha.getextrema()
    # Light lettering on a clear ground would vanish on white.
    light = least_alpha == 0 and not any(picture.convert("L").histogram(alpha)[:200])
    flat = Image.new("RGB", picture.size, "black" if light else "white")
    flat.paste(picture, mask=picture)
    return flat
