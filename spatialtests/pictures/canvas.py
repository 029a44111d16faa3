"""A generated picture beside the image that it was drawn on."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np
from PIL import Image

from spatialtests.images import LazyImage
from spatialtests.pictures.alignment import aligned, likeness, resized, with_drift_of, with_long_side, without_bars
from spatialtests.pictures.colours import Bits, Floats, Pixels, chroma, lab, length_of
from spatialtests.pictures.view import View
from spatialtests.records import Point

SIDE = 768
"""The longer side at which every picture is parsed. Sizes in pixels mean the same for any source."""
NEARBY = np.ones((7, 7), np.uint8)
"""How far an edge may move without counting as a change."""
_VISIBLE_CHANGE = 12
_SMALLEST_EDIT = 12
"""In pixels of the picture or the source, whichever is less sharp."""
_SAME_SCENE = 0.3
_LONGEST_SIDE_KEPT = 2048


class Encoder(Protocol):
    """CLIP or the like. It gives unit vectors."""

    def images(self, images: Sequence[LazyImage]) -> Sequence[Floats]: ...

    def texts(self, texts: Sequence[str]) -> Sequence[Floats]: ...


class Canvas:
    def __init__(self, picture: LazyImage, view: View, encoder: Encoder | None = None, *, source: int = 0) -> None:
        self.picture, self.view, self._encoder = picture, view, encoder
        whole = picture.decode()
        whole.thumbnail((_LONGEST_SIDE_KEPT, _LONGEST_SIDE_KEPT), Image.Resampling.BOX)
        self._whole, original = np.asarray(whole), view.images[source].decode()
        self.source = with_long_side(np.asarray(original), SIDE)
        self.drawn, self.seen = aligned(self._whole, self.source)
        """The picture on the source's pixels, and which of them it covers."""
        self._sharp_size = tuple(map(min, whole.size, original.size, self.seen.shape[::-1]))
        self.notes: list[str] = []
        self.found = np.zeros(self.seen.shape, bool)
        """What operators took for the drawing, to show it."""

    @property
    def encoder(self) -> Encoder:
        assert self._encoder, "this protocol needs an encoder"
        return self._encoder

    @cached_property
    def as_drawn(self) -> Pixels:
        """At its own size, for a picture that replaces the scene."""
        return without_bars(self._whole, self.source)

    @cached_property
    def drawn_colours(self) -> Floats:
        return lab(self.drawn)

    @cached_property
    def source_colours(self) -> Floats:
        """With the picture's drift."""
        return lab(self._drifted)

    @cached_property
    def _drifted(self) -> Pixels:
        return with_drift_of(self.drawn, self.source, self.seen)

    @cached_property
    def changed(self) -> Bits:
        """Where one has a colour that the other has nowhere nearby. Noise, blur and drift are no change."""
        width, height = self._sharp_size
        drawn, source = (lab(resized(pixels, (width, height))) for pixels in (self.drawn, self._drifted))
        visible = (np.maximum(_beyond(drawn, source), _beyond(source, drawn)) > _VISIBLE_CHANGE).astype(np.uint8)
        return np.asarray(cv2.resize(visible, self.seen.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0) & self.seen

    @property
    def is_unedited(self) -> bool:
        patches = cv2.connectedComponentsWithStats(self.changed.astype(np.uint8))[2][1:, cv2.CC_STAT_AREA]
        return bool(patches.max(initial=0) / self.seen.size * math.prod(self._sharp_size) < _SMALLEST_EDIT)

    @property
    def is_blank(self) -> bool:
        return bool(np.ptp(cv2.blur(self.drawn, (5, 5)).reshape(-1, 3).T.copy(), axis=1).max() < _VISIBLE_CHANGE)

    @property
    def shows_the_scene(self) -> bool:
        """Roughly, since generators redraw all that they keep."""
        return likeness(self.drawn, self.source, self.seen, side=64) > _SAME_SCENE

    @property
    def is_grey(self) -> bool:
        """A faint cast is allowed."""
        return bool(np.mean(chroma(self.drawn) > 32) < 0.02)

    @property
    def is_greyed(self) -> bool:
        """The same scene, without its colour, or darker if it had none."""
        darkened = self.drawn.mean() < 0.7 * self.source.mean()
        return bool(self.is_grey and self.shows_the_scene and (darkened or self.lost_its_colour(besides=~self.seen)))

    def lost_its_colour(self, *, besides: Bits) -> bool:
        had_colour = (chroma(self.source) > 40) & ~besides
        if had_colour.mean() < 0.002:
            return False
        return bool(chroma(self.drawn)[had_colour].mean() < 0.3 * chroma(self.source)[had_colour].mean())

    def point_at(self, column: float, row: float) -> Point:
        height, width = self.seen.shape
        return Point(round(float(column + 0.5) / width, 4), round(float(row + 0.5) / height, 4))

    def pixel_at(self, point: Point) -> tuple[int, int]:
        """Its column and row."""
        height, width = self.seen.shape
        return min(max(int(point.x * width), 0), width - 1), min(max(int(point.y * height), 0), height - 1)


def _beyond(colours: Floats, others: Floats) -> Floats:
    smooth = cv2.blur(colours, (3, 3))
    return length_of(np.asarray(smooth - np.clip(smooth, cv2.erode(others, NEARBY), cv2.dilate(others, NEARBY))))
