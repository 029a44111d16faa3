"""Answers that change all of the picture: depth maps, masks and tints."""

import math

import cv2
import numpy as np

from spatialtests.answers.drawn.alignment import edge_similarity, with_long_side
from spatialtests.answers.drawn.canvas import Canvas
from spatialtests.answers.drawn.colours import Pixels, greyscale
from spatialtests.answers.drawn.faults import DrawingError
from spatialtests.answers.drawn.meanings import Option
from spatialtests.answers.drawn.operators.paint import Patches
from spatialtests.answers.drawn.operators.registry import operator
from spatialtests.answers.places.targets import Area
from spatialtests.core.geometry import Point
from spatialtests.core.regions import Mask

_WINDOW = 0.004
"""How far around a point its depth is averaged, as a share of the longer side: 5 by 5 pixels in 500."""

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
    grey = greyscale(canvas.as_drawn)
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
    grey = greyscale(canvas.as_drawn)
    if not canvas.is_grey or np.mean((grey < 64) | (grey > 191)) < _PURE:
        raise DrawingError("no_answer_drawn", "the picture is no black and white mask")
    white = grey > 127
    if np.mean(white) < _LEAST_AREA:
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


def _level_at(point: Point, grey: Pixels) -> float:
    reach = round(_WINDOW * max(grey.shape))
    row, column = (min(max(int(at * side), 0), side - 1) for at, side in zip(point[::-1], grey.shape, strict=True))
    return float(grey[max(row - reach, 0) : row + reach + 1, max(column - reach, 0) : column + reach + 1].mean())


def _copies_the_shades(canvas: Canvas) -> bool:
    """Whether it has the source's light and dark. A real depth map shares only some of its outlines."""
    outlined = edge_similarity(canvas.drawn, canvas.source, canvas.seen, side=64) > _COPIED
    blurred = (cv2.blur(greyscale(image), (15, 15)) for image in (canvas.drawn, canvas.source))
    drawn, source = (image[canvas.seen].astype(float) for image in blurred)
    return bool(np.ptp(source) and np.corrcoef(drawn, source)[0, 1] > (_COPIED if outlined else _SURELY_COPIED))


def _is_textured(canvas: Canvas) -> bool:
    """Whether it has fine detail. A depth map is smooth between its outlines."""
    grey = cv2.blur(greyscale(with_long_side(canvas.as_drawn, min(256, max(canvas.as_drawn.shape)))), (3, 3))
    return bool(np.mean(cv2.absdiff(grey, cv2.medianBlur(grey, 7)) > 4) > _TEXTURED)
