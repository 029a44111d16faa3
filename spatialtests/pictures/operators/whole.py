"""Answers that change all of the picture: depth maps, masks and tints."""

import math

import cv2
import numpy as np

from spatialtests.pictures.alignment import likeness, with_long_side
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
_SURELY_COPIED = 0.995
_TEXTURED = 0.1
_PURE = 0.9
_LEAST_AREA = 2e-4
_TINTED, _ALL_OVER = 0.005, 0.95


@operator("anchors")
def nearest_anchor(canvas: Canvas) -> Option:
    """The option whose given place is brightest on a grey depth map, or darkest if the farthest is asked for."""
    if not canvas.is_grey or canvas.is_blank or _copies_the_shades(canvas) or _is_textured(canvas):
        raise DrawingError("no_answer_drawn", "the picture is no depth map")
    grey = _grey(canvas.as_drawn)
    levels = {answer: _level_at(canvas.view.anchors[answer], grey) for answer in canvas.view.options}
    said = ", ".join(f"{answer} is {level:.1f}" for answer, level in levels.items())
    first, second, *_ = sorted(levels, key=levels.__getitem__, reverse=not canvas.view.asks_for_the_farthest)
    if abs(levels[first] - levels[second]) < _LEAST_DEPTH_STEP:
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
    if abs(math.log(grey.shape[1] / grey.shape[0] * canvas.seen.shape[0] / canvas.seen.shape[1])) > 0.05:
        canvas.notes.append(f"stretched from {grey.shape[1]} x {grey.shape[0]}")
    mask = Mask.of(white)
    return Area(mask.digest, mask)


@operator()
def tinted_or_grey(canvas: Canvas, patches: Patches) -> bool:
    """True if a part of the scene was tinted, and false if all of it was turned grey."""
    share = float(patches.pixels.mean())
    if share > _ALL_OVER:
        raise DrawingError("wrong_shape", "all of the scene is tinted")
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
    """A real map shares some of the scene's outlines, but not its light and dark."""
    outlined = likeness(canvas.drawn, canvas.source, canvas.seen, side=64) > _COPIED
    drawn, source = (cv2.blur(_grey(one), (15, 15))[canvas.seen].astype(float) for one in (canvas.drawn, canvas.source))
    return bool(np.ptp(source) and np.corrcoef(drawn, source)[0, 1] > (_COPIED if outlined else _SURELY_COPIED))


def _is_textured(canvas: Canvas) -> bool:
    """A depth map is smooth between its outlines."""
    grey = cv2.blur(_grey(with_long_side(canvas.as_drawn, min(256, max(canvas.as_drawn.shape)))), (3, 3))
    return bool(np.mean(cv2.absdiff(grey, cv2.medianBlur(grey, 7)) > 4) > _TEXTURED)
