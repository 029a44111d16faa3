"""The colours that protocols ask for, and the everyday names of others. Hues are OpenCV's, from 0 to 179."""

from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
"""Height by width by RGB."""

Floats = NDArray[np.float32]

Bits = NDArray[np.bool_]

Paint = Literal["red", "yellow", "green", "cyan", "blue", "magenta"]


class Swatch(NamedTuple):
    """A colour that a protocol can ask for."""

    rgb: tuple[int, int, int]
    hue: int
    slack: int
    """How far a generator's hue may be from it."""


PAINTS: dict[Paint, Swatch] = {
    "red": Swatch((255, 0, 0), 0, 13),
    "yellow": Swatch((255, 255, 0), 30, 11),
    "green": Swatch((0, 255, 0), 60, 20),
    "cyan": Swatch((0, 255, 255), 91, 11),
    "blue": Swatch((0, 0, 255), 117, 16),
    "magenta": Swatch((255, 0, 255), 154, 16),
}

_HUE_ENDS = {"red": 8, "orange": 20, "yellow": 35, "green": 85, "blue": 130, "purple": 155, "pink": 172}

COLOUR_NAMES = (*_HUE_ENDS, "black", "grey", "white")

_VIVID, _NEUTRAL, _DARK, _LIGHT = 100, 25, 60, 135


def lab(pixels: Pixels) -> Floats:
    """The pixels in CIELAB, where a distance is roughly how different two colours look. Black to white is 100."""
    scaled = cv2.cvtColor(pixels, cv2.COLOR_RGB2Lab).astype(np.float32)
    return np.asarray(cv2.transform(scaled, np.array([[100 / 255, 0, 0, 0], [0, 1, 0, -128], [0, 0, 1, -128]])))


def greyscale(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))


def length_of(vectors: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("...i,...i", vectors, vectors)))


def distance_to(paint: Paint, colours: Floats) -> Floats:
    return length_of(colours - lab(np.array([[PAINTS[paint].rgb]], np.uint8)))


def looks_like(paint: Paint, pixels: Pixels, *, least: int) -> Bits:
    """Which pixels have the paint's hue, with a saturation and a value of at least `least`."""
    hue, saturation, value = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV))
    off = np.abs((hue.astype(np.int16) - PAINTS[paint].hue + 90) % 180 - 90)
    return np.asarray((off <= PAINTS[paint].slack) & (saturation >= least) & (value >= least))


def chroma(pixels: Pixels) -> Pixels:
    """How colourful each pixel is, with 0 for grey."""
    red, green, blue = cv2.split(pixels)
    return np.asarray(np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue))


def names_of(pixels: Pixels) -> NDArray[np.intp]:
    """Each pixel's index in `COLOUR_NAMES`, or -1 for a dull colour such as beige. White in shade is still white."""
    hue, saturation, value = cv2.split(cv2.cvtColor(pixels, cv2.COLOR_RGB2HSV))
    by_hue = np.searchsorted(list(_HUE_ENDS.values()), hue) % len(_HUE_ENDS)
    black, grey, white = map(COLOUR_NAMES.index, ("black", "grey", "white"))
    cases = [(saturation >= _VIVID) & (value >= _DARK / 2), value < _DARK, saturation > _NEUTRAL, value < _LIGHT]
    return np.select(cases, [by_hue, black, -1, grey], white)
