"""Reads a measurement that is written beside an arrow."""

import shutil
from importlib.util import find_spec

import cv2
import numpy as np

from spatialtests.answers.drawn.canvas import SIDE, Canvas
from spatialtests.answers.drawn.faults import DrawingError
from spatialtests.answers.drawn.meanings import Length, lengths_in
from spatialtests.answers.drawn.operators.marks import Mark, marks_in
from spatialtests.answers.drawn.operators.registry import operator
from spatialtests.core.errors import UsageError

_REACH = 0.2 * SIDE

_SLENDER = 2

_SMALLEST_TAG, _MOST_TAGS = 300, 4

_TEXT_HEIGHT = 96

_SECONDS = 60


def check_ocr() -> None:
    if find_spec("pytesseract") is None or shutil.which("tesseract") is None:
        raise UsageError(
            "this protocol reads text with Tesseract. Run: pip install 'spatialtests[ocr]', and install the program, "
            "as with apt-get install tesseract-ocr."
        )


@operator("ocr")
def tagged_length(canvas: Canvas, thing: Mark, arrow: Mark) -> Length:
    """The length, with its unit, on a white tag beside an arrow that lies at an outlined thing."""
    _, sides, _ = cv2.minAreaRect(np.argwhere(arrow.pixels).astype(np.float32))
    if max(sides) < _SLENDER * min(sides) or _gap(arrow, thing) > _REACH:
        raise DrawingError("wrong_shape", "there is no arrow at the outlined thing")
    white = canvas.drawn.min(axis=2) > 205
    tags = [mark for mark in marks_in(white) if mark.area >= _SMALLEST_TAG and _gap(arrow, mark) <= _REACH]
    # Writing that the source had already is scenery.
    new = [tag for tag in tags if canvas.changed[tag.window][tag.pixels].any()][:_MOST_TAGS]
    lengths = {length for tag in new for length in lengths_in(_text_on(canvas, tag))}
    if len(lengths) != 1:
        raise DrawingError(
            "ambiguous_marks" if lengths else "no_answer_drawn", "no one tag gives a length and its unit"
        )
    return lengths.pop()


def _text_on(canvas: Canvas, tag: Mark) -> str:
    import pytesseract

    grey = np.where(tag.pixels, canvas.drawn[tag.window].max(axis=2), 255).astype(np.uint8)
    scale = max(_TEXT_HEIGHT / len(grey), 1)
    large = cv2.resize(grey, None, fx=scale, fy=scale, interpolation=cv2.INTER_CUBIC)
    return str(pytesseract.image_to_string(np.pad(large, 16, constant_values=255), config="--psm 6", timeout=_SECONDS))


def _gap(one: Mark, other: Mark) -> int:
    """The gap between the boxes of two marks, in pixels."""
    return max(int(max(a.start - b.stop, b.start - a.stop, 0)) for a, b in zip(one.window, other.window, strict=True))
