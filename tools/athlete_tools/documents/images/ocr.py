"""Reads the text in pictures with the models that come inside rapidocr."""

import functools
import importlib.util
import os
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

from PIL import Image

from athlete_tools.documents import layout
from athlete_tools.documents.layout import Box

MOST_PAGES = 10
SECONDS = 60  # half of the worker's time, so that the page in hand can finish
SIDE = 2000  # rapidocr shrinks what is longer
OVERLAP = 100
CONFIDENT = 0.85
LEGIBLE = 0.5


class Reader:
    """Runs OCR for one tool call, within a limit of pages and of time."""

    def __init__(self) -> None:
        self._left = MOST_PAGES
        self._deadline = time.monotonic() + SECONDS

    def read(self, number: int, draw: Callable[[], Image.Image]) -> str:
        """Return the text of page `number`, or a note on why it was not read. `draw` renders the page."""
        if not importlib.util.find_spec("rapidocr"):
            return f"[Page {number} is a picture, and was not read. The user can install Athlete with its `ocr` extra.]"
        if not self._left or time.monotonic() > self._deadline:
            limit = f"OCR takes at most {MOST_PAGES} pages or {SECONDS} s a call"
            return f"[Page {number} was not read: {limit}. Ask for it with `pages`.]"
        self._left -= 1
        picture = draw()
        boxes, confidence = self._scan(picture)
        # A scan may lie on its side or its head.
        for angle in (90, 270, 180):
            if not boxes or confidence > CONFIDENT or time.monotonic() > self._deadline:
                break
            turned, score = self._scan(picture.rotate(angle, expand=True))
            if score > confidence + 0.1:
                boxes = turned
                confidence = score
        text = layout.markdown(layout.lines(boxes))
        return f"[Read by OCR]\n\n{text}" if text else "[OCR found no text]"

    def _scan(self, picture: Image.Image) -> tuple[list[Box], float]:
        """Return the lines of text, and the confidence that they are upright. A long picture is read in strips."""
        boxes = []
        sure = 0.0
        length = 0
        band = max(SIDE - 2 * OVERLAP, 2 * picture.width)
        for start in range(0, picture.height, band):
            if start and time.monotonic() > self._deadline + SECONDS / 3:
                notice = f"[Not read below pixel {start}: OCR ran out of time. Crop the picture.]"
                boxes.append(Box(notice, 0, start + OVERLAP, picture.width, start + OVERLAP + 1))
                break
            top = max(start - OVERLAP, 0)
            found = _engine()(picture.crop((0, top, picture.width, min(start + band + OVERLAP, picture.height))))
            if not getattr(found, "txts", None):
                continue
            outlines = found.boxes.tolist()
            skew = median((end[1] - begin[1]) / max(end[0] - begin[0], 1) for begin, end, *_ in outlines)
            for corners, text, score in zip(outlines, found.txts, found.scores, strict=True):
                if not start <= top + (corners[0][1] + corners[2][1]) / 2 < start + band:
                    continue
                xs, ys = [x + skew * y for x, y in corners], [top + y - skew * x for x, y in corners]
                box = Box(f" {text}" if score > LEGIBLE else " [illegible]", min(xs), min(ys), max(xs), max(ys))
                boxes.append(_tightened(box))
                length += len(text)
                if len(text) < 3 or box.right - box.left > box.height:  # a tall box holds text that lies on its side
                    sure += len(text) * score
        return boxes, sure / max(length, 1)


def _tightened(box: Box) -> Box:
    """Remove the detector's margin from a box, as it would close the gap between two columns."""
    across, down = min(box.height, box.right - box.left) * 0.4, box.height * 0.12
    return Box(box.text, box.left + across, box.top + down, box.right - across, box.bottom - down)


@functools.cache
def _engine() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import rapidocr

    # Given a model's path, rapidocr never downloads it.
    models = Path(rapidocr.__file__).with_name("models")
    paths = {f"{step}.model_path": str(max(models.glob(f"*_{step.lower()}_*.onnx"))) for step in ("Det", "Rec")}
    return rapidocr.RapidOCR(
        params={**paths, "Global.use_cls": False, "Global.text_score": 0.0, "Global.log_level": "critical"}
    )
