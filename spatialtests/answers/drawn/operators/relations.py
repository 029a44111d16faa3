"""How two marked things stand to each other."""

import math
from typing import Literal

import cv2
import numpy as np

from spatialtests.answers.drawn.canvas import Canvas
from spatialtests.answers.drawn.faults import DrawingError
from spatialtests.answers.drawn.meanings import Direction, meanings
from spatialtests.answers.drawn.operators.marks import Mark
from spatialtests.answers.drawn.operators.paint import Patches
from spatialtests.answers.drawn.operators.registry import operator

_OVERLAP = 0.25

_NEAR = 0.2

_LEAST_OFFSET = 0.01

_LEAST_ZONE = 200

_RING = (4, 14)
"""From and to how many pixels around a disc the zone is looked for: the disc hides what is beneath it."""

_INSIDE = 0.3


@operator(gives=list(map(Direction.of, ("left", "right", "above", "below", "near", "far", "overlapping"))))
def relation(
    canvas: Canvas,
    subject: Mark,
    reference: Mark,
    *,
    axis: Literal["auto", "horizontal", "vertical"] = "auto",
) -> Direction:
    """Where the first mark is from the second, in the terms that the options use."""
    options = meanings(canvas.view.options, Direction).values()
    offered = {part for option in options if isinstance(option, Direction) for part in option.parts}
    if "overlapping" in offered and _overlap(subject, reference) >= _OVERLAP:
        return Direction.of("overlapping")
    right, down = np.subtract(subject.centre, reference.centre) / math.hypot(*canvas.seen.shape)
    if offered <= {"near", "far", "overlapping"}:
        return Direction.of("near" if math.hypot(right, down) < _NEAR else "far")
    across = abs(right) if axis != "vertical" and offered & {"left", "right"} else 0
    along = abs(down) if axis != "horizontal" and offered & {"above", "below"} else 0
    if max(across, along) < _LEAST_OFFSET:
        raise DrawingError("too_close_to_call", "the two marks are level")
    if across > along:
        return Direction.of("right" if right > 0 else "left")
    return Direction.of("below" if down > 0 else "above")


@operator()
def in_zone(canvas: Canvas, subject: Mark, reference: Mark, zone: Patches) -> bool:
    """Whether a tinted zone surrounds the first mark. The second must only be there."""
    if zone.pixels.sum() < _LEAST_ZONE:
        raise DrawingError("no_answer_drawn", "no zone is tinted")
    outside = np.ones(zone.pixels.shape, np.uint8)
    outside[subject.window] = ~subject.pixels
    distance = cv2.distanceTransform(outside, cv2.DIST_L2, 3)
    ring = (distance >= _RING[0]) & (distance <= _RING[1])
    if not ring.any():
        raise DrawingError("wrong_shape", "the mark is no disc")
    share = float(zone.pixels[ring].mean())
    canvas.notes.append(f"the zone has {share:.0%} of the mark's surroundings")
    return share >= _INSIDE


def _overlap(one: Mark, other: Mark) -> float:
    """How much the boxes of two marks overlap, as a share of the smaller one."""
    sides = (min(a.stop, b.stop) - max(a.start, b.start) for a, b in zip(one.window, other.window, strict=True))
    return math.prod(max(int(side), 0) for side in sides) / min(one.pixels.size, other.pixels.size)
