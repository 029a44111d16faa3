"""Answers that change all of the picture: depth maps, masks and tints."""

import cv2
import numpy as np

from spatialtests.pictures.alignment import likeness
from spatialtests.pictures.canvas import Canvas
from spatialtests.pictures.colours import Pixels
from spatialtests.pictures.faults import DrawingError
from spatialtests.pictures.meanings import Option
from spatialtests.pictures.operators.paint import Patches
from spatialtests.pictures.operators.registry import operator
from spatialtests.records import Area, Point
from spatialtests.scoring.regions import Mask

_WINDOW = 0.004
"""Of the longer side, each way: 5 by 5 pixels on a picture of 500."""
_LEAST_DEPTH_STEP = 2
_COPIED = 0.85
"""A grey picture whose shades follow the source's this closely is the photo without its colour."""
_PURE = 0.9
_LEAST_AREA = 2e-4
_TINTED = 0.005


@operator("anchors")
def nearest_anchor(canvas: Canvas) -> Option:
    """The option whose given place is brightest on a grey depth map."""
    if not canvas.is_grey or canvas.is_blank or _copies_the_shades(canvas):
        raise DrawingError("no_answer_drawn", "the picture is no depth map")
    grey = _grey(canvas.as_drawn)
    levels = {answer: _level_at(canvas.view.anchors[answer], grey) for answer in canvas.view.options}
    said = ", ".join(f"{answer} is {level:.1f}" for answer, level in levels.items())
    first, second, *_ = sorted(levels, key=levels.__getitem__, reverse=True)
    if levels[first] - levels[second] < _LEAST_DEPTH_STEP:
        raise DrawingError("too_close_to_call", said)
    canvas.notes.append(said)
    return Option(first)


@operator()
def white_area(canvas: Canvas) -> Area:
    """The white part of a black and white mask, which is stretched over the source."""
    grey = _grey(canvas.as_drawn)
    if not canvas.is_grey or np.mean((grey < 64) | (grey > 191)) < _PURE:
        raise DrawingError("no_answer_drawn", "the picture is no black and white mask")
    if np.mean(white := grey > 127) < _LEAST_AREA:
        raise DrawingError("no_answer_drawn", "next to nothing is white")
    mask = Mask.of(white)
    return Area(mask.digest, mask)


@operator()
def tinted_or_grey(canvas: Canvas, patches: Patches) -> bool:
    """True if a part of the scene was tinted, and false if all of it was turned grey."""
    share = float(patches.pixels.mean())
    if share > _TINTED and canvas.shows_the_scene:
        if canvas.lost_its_colour(besides=patches.pixels):
            raise DrawingError("ambiguous_marks", "the scene is both tinted and grey")
        canvas.notes.append(f"{share:.1%} of the scene is tinted")
        return True
    if canvas.is_greyed:
        return False
    raise DrawingError("no_answer_drawn", "the scene is neither tinted nor grey")


def _grey(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))


def _level_at(point: Point, grey: Pixels) -> float:
    reach = round(_WINDOW * max(grey.shape))
    row, column = (min(max(int(at * side), 0), side - 1) for at, side in zip(point[::-1], grey.shape, strict=True))
    return float(grey[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1].mean())


def _copies_the_shades(canvas: Canvas) -> bool:
    """In the small and in the large. A real map shares the scene's outlines, but not its textures."""
    drawn, source = (_grey(pixels)[canvas.seen].astype(float) for pixels in (canvas.drawn, canvas.source))
    textured = likeness(canvas.drawn, canvas.source, canvas.seen, side=256) > _COPIED
    return textured and np.corrcoef(drawn, source)[0, 1] > _COPIED
