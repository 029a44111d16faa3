"""Finds and counts dots, stars and outlines."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage

from spatialtests.answers.drawn.canvas import Canvas
from spatialtests.answers.drawn.colours import COLOUR_NAMES, Bits, names_of
from spatialtests.answers.drawn.faults import DrawingError
from spatialtests.answers.drawn.meanings import Colour
from spatialtests.answers.drawn.operators.paint import Patches
from spatialtests.answers.drawn.operators.registry import operator
from spatialtests.core.geometry import Point

SMALLEST = 20
"""The fewest pixels in a mark. Less is noise."""

MOST_MARKS = 100

MOST_OF_THE_PAINT = 0.7
"""The share that an answer must have. Any less is a hedge."""

_SOLID = 0.85

_CORE = 0.75
"""Where a core begins, as a share of a patch's greatest depth. Marks that touch have cores that do not."""

_RAGGED = 1.5

_MOST_AREA_PER_CORE = 4.5
"""In inscribed circles. A five-pointed star has 2.5, and a line far more."""

_LEAST_RADIUS, _SMALLEST_SHARE = 2, 0.35


@dataclass(frozen=True)
class Mark:
    """One connected patch, with any holes filled."""

    window: tuple[slice, slice]
    pixels: Bits
    """Within the window."""
    ink: int
    """How many of them were painted."""

    @property
    def area(self) -> int:
        return int(self.pixels.sum())

    @property
    def centre(self) -> tuple[float, float]:
        """Its column and row."""
        row, column = ndimage.center_of_mass(self.pixels)
        return self.window[1].start + column, self.window[0].start + row


def marks_in(pixels: Bits) -> list[Mark]:
    """The connected patches among these pixels, the largest first."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(pixels.astype(np.uint8))
    marks = []
    for label, (left, top, width, height, area) in enumerate(stats.tolist()):
        if label and area >= SMALLEST:
            window = slice(top, top + height), slice(left, left + width)
            marks.append(Mark(window, ndimage.binary_fill_holes(labels[window] == label), area))
    return sorted(marks, key=lambda mark: -mark.area)


@operator()
def only_mark(canvas: Canvas, patches: Patches) -> Mark:
    """The one mark. It must be far larger than all the others together."""
    if not (marks := marks_in(patches.pixels)):
        raise DrawingError("no_answer_drawn", "there is no new mark in that colour")
    if marks[0].area < MOST_OF_THE_PAINT * sum(mark.area for mark in marks):
        raise DrawingError("ambiguous_marks", f"there are {len(marks)} marks where one was asked for")
    return marks[0]


@operator()
def centre(canvas: Canvas, mark: Mark) -> Point:
    """The middle of a dot."""
    _check_is_a_dot(canvas, mark)
    return canvas.point_at(*mark.centre)


@operator()
def count_marks(canvas: Canvas, patches: Patches) -> int:
    """How many dots or stars there are. A scene that was turned grey has none."""
    solid = (mark for mark in marks_in(patches.pixels) if mark.ink >= _SOLID * mark.area)  # A written 8 is not.
    radii = np.array([radius for mark in solid for radius in _cores(mark)])
    if len(radii):
        typical = np.sqrt(np.average(radii**2, weights=radii**2))  # Specks hardly count, however many.
        count = int(np.sum(radii >= _SMALLEST_SHARE * typical))
        if count > MOST_MARKS:
            raise DrawingError("wrong_shape", f"there are more than {MOST_MARKS} marks")
        return count
    if canvas.is_greyed:
        return 0
    raise DrawingError("no_answer_drawn", "there is no new mark in that colour")


@operator()
def colour_under(canvas: Canvas, mark: Mark) -> Colour:
    """The colour that most of the source has beneath a dot."""
    _check_is_a_dot(canvas, mark)
    counts = np.bincount(names_of(canvas.source[mark.window])[mark.pixels] + 1)
    commonest = int(counts.argmax())
    if not commonest or counts.max() <= mark.area / 2:
        raise DrawingError("not_an_option", "the dot is on nothing of one plain colour")
    return Colour(COLOUR_NAMES[commonest - 1])


def _cores(mark: Mark) -> list[float]:
    """The inner radius of each dot or star in a patch."""
    depth = cv2.distanceTransform(np.pad(mark.pixels, 1).astype(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    # Smoothed, or a ragged edge would split a core.
    radius, smooth = float(depth.max()), cv2.GaussianBlur(depth, (0, 0), 1)
    level = max(min(_CORE * smooth.max(), smooth.max() - _RAGGED), 1)
    cores = cv2.connectedComponents((smooth >= level).astype(np.uint8))[0] - 1
    is_plump = mark.area <= _MOST_AREA_PER_CORE * cores * math.pi * radius**2
    return [radius] * cores if is_plump and radius >= _LEAST_RADIUS else []


def _check_is_a_dot(canvas: Canvas, mark: Mark) -> None:
    cores = _cores(mark) if mark.area <= 0.1 * canvas.seen.size else []
    if not cores:
        raise DrawingError("wrong_shape", "the mark is no dot")
    if len(cores) > 1:
        raise DrawingError("ambiguous_marks", f"there are {len(cores)} marks where one was asked for")
