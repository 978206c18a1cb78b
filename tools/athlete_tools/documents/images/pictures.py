"""Image files, made into pictures that every writer can embed."""

from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

from PIL import Image, ImageOps

from athlete.errors import ToolError

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP", "TIFF", "AVIF")
_SCREEN_DPI = 96
_MOST_PIXELS = (2400, 3200)  # Over 300 dpi on a full page.


@dataclass(frozen=True, slots=True)
class Picture:
    """An image that is ready to embed, with its natural size."""

    data: bytes
    format: str
    width: float
    """In inches, as is the height."""
    height: float

    def fit(self, width: float, height: float, most: float = 1) -> tuple[float, float]:
        """Return the size in points at which it fits a box, enlarged at most `most` times."""
        scale = min(72 * most, width / self.width, height / self.height)
        return self.width * scale, self.height * scale


def load(source: str, locate: Callable[[str], Path]) -> Picture:
    """Read an image and encode it afresh, which also turns a photo upright and leaves out where it was taken."""
    if source.lower().startswith(("http://", "https://", "data:")):
        raise ToolError(f"The image {source[:100]!r} is not a file. Download it first, then give the file's path.")
    try:
        with Image.open(locate(source), formats=_FORMATS) as original:
            kind = "jpeg" if original.format in ("JPEG", "MPO") else "png"
            image = ImageOps.exif_transpose(original)
        dpi = max(_SCREEN_DPI, float(image.info.get("dpi", (0,))[0]))
        width, height = image.width / dpi, image.height / dpi
        if image.mode == "I;16":  # Converting would clip it to white.
            image = image.point(lambda value: value / 256)
        profile = image.info.get("icc_profile") if image.mode in ("RGB", "RGBA") else None
        image = image.convert("RGBA" if image.has_transparency_data else "RGB")
        image.thumbnail(_MOST_PIXELS)
        file = BytesIO()
        image.save(file, kind, quality=92, icc_profile=profile)
    except Image.DecompressionBombError as error:
        raise ToolError(f"The image {source!r} has too many pixels. Scale it down first.") from error
    except (OSError, ValueError, SyntaxError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or not in a known format"
        raise ToolError(f"Cannot read the image {source!r}: {cause}. Give the path of a PNG or JPEG file.") from error
    return Picture(file.getvalue(), kind, width, height)
