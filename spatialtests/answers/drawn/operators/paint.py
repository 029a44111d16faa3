"""Finds what was painted, by how each pixel differs from the source, so that scenery of a like colour is not."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from pydantic import Field

from spatialtests.answers.drawn.canvas import Canvas
from spatialtests.answers.drawn.changes import NEARBY
from spatialtests.answers.drawn.colours import PAINTS, Bits, Paint, chroma, distance_to, length_of, looks_like
from spatialtests.answers.drawn.operators.registry import operator

_SURE_GAIN, _LEAST_GAIN = 22, 9
"""How much nearer to the colour a pixel is than any source pixel nearby.

A patch needs some pixels with the first, or some that are just that colour.
"""

_SURE_PIXELS = 6

_NEAR_THE_COLOUR = 65

_DULLER = 18

_FAINT, _VIVID, _PURE = 50, 90, 160

_STRAIGHT, _LEAST_OPACITY = 0.97, 0.2


@dataclass(frozen=True)
class Patches:
    """Some of the canvas's pixels."""

    pixels: Bits


@operator()
def paint(canvas: Canvas, *, colour: Paint, translucent: bool = False) -> Patches:
    """The pixels that were painted in a colour."""
    distance = distance_to(colour, canvas.drawn_colours)
    gain = cv2.erode(distance_to(colour, canvas.source_colours), NEARBY) - distance
    if translucent:
        coloured = looks_like(colour, canvas.drawn, least=_FAINT) | _blended(canvas, colour)
    else:
        near = looks_like(colour, canvas.drawn, least=_VIVID) & (distance < _NEAR_THE_COLOUR)
        coloured = near | looks_like(colour, canvas.drawn, least=_PURE)
    likely = coloured & canvas.seen & (gain > _LEAST_GAIN)
    count, numbered = cv2.connectedComponents(likely.astype(np.uint8))
    labels, beyond_doubt = numbered.astype(np.intp), likely & ((gain > _SURE_GAIN) | (distance < gain / 2))
    kept = np.bincount(labels[beyond_doubt], minlength=count) >= _SURE_PIXELS
    if kept.any() and not translucent:  # Beside real paint, a far duller patch is scenery that was redrawn.
        purest = np.full(count, np.inf)
        np.minimum.at(purest, labels[likely], distance[likely])
        kept &= purest <= purest[kept].min() + _DULLER
    painted = kept[labels]
    canvas.found |= painted
    return Patches(painted)


@operator()
def close_gaps(canvas: Canvas, patches: Patches, *, pixels: Annotated[int, Field(ge=2, le=31)] = 5) -> Patches:
    """Joins patches that nearly touch."""
    return Patches(_morphed(patches.pixels, cv2.MORPH_CLOSE, pixels))


@operator()
def drop_specks(canvas: Canvas, patches: Patches, *, pixels: Annotated[int, Field(ge=2, le=31)] = 3) -> Patches:
    """Removes what is thinner than this."""
    return Patches(_morphed(patches.pixels, cv2.MORPH_OPEN, pixels))


@operator()
def either(canvas: Canvas, one: Patches, other: Patches) -> Patches:
    """The pixels that are in one or the other."""
    return Patches(one.pixels | other.pixels)


def _blended(canvas: Canvas, colour: Paint) -> Bits:
    """The pixels on the line from the source to the colour, as green over red is. Grey ones do not count."""
    source = canvas.source.astype(np.float32)
    moved, towards = canvas.drawn - source, np.asarray(PAINTS[colour].rgb, np.float32) - source
    along = np.einsum("...i,...i", moved, towards) / np.maximum(length_of(towards), 1)
    on_the_line = (along > _STRAIGHT * length_of(moved)) & (along > _LEAST_OPACITY * length_of(towards))
    return np.asarray(on_the_line & (chroma(canvas.drawn) > _FAINT / 2))


def _morphed(pixels: Bits, how: int, size: int) -> Bits:
    kernel = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (size | 1, size | 1))
    return np.asarray(cv2.morphologyEx(pixels.astype(np.uint8), how, kernel) > 0)
