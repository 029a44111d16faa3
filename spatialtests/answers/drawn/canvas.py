"""A generated picture beside the image that it was drawn on."""

from collections.abc import Sequence
from functools import cached_property
from typing import Protocol

import cv2
import numpy as np
from PIL import Image

from spatialtests.answers.drawn.alignment import aligned, edge_similarity, resized, with_long_side, without_bars
from spatialtests.answers.drawn.changes import VISIBLE, changed, is_an_edit, is_only_filtered, with_drift_of
from spatialtests.answers.drawn.colours import Bits, Floats, Pixels, chroma, greyscale, lab
from spatialtests.answers.drawn.view import View
from spatialtests.core.geometry import Point
from spatialtests.core.images import LazyImage

SIDE = 768
"""The longer side at which every picture is parsed. Sizes in pixels mean the same for any source."""

_LEAST_SHARP_SIDE = 256

_SAME_SCENE = 0.3

_DARKENED = (0.3, 0.7)

_FAINT_CAST = 10

_LONGEST_SIDE_KEPT = 2048


class Encoder(Protocol):
    """A model such as CLIP, which gives a unit vector for an image or a text."""

    def images(self, images: Sequence[LazyImage]) -> Sequence[Floats]: ...

    def texts(self, texts: Sequence[str]) -> Sequence[Floats]: ...


class Canvas:
    """A generated picture, aligned with its source. Operators read it, and note on it what they find."""

    def __init__(self, picture: LazyImage, view: View, encoder: Encoder | None = None, *, source: int = 0) -> None:
        self.picture, self.view, self._encoder = picture, view, encoder
        whole = picture.decode()
        whole.thumbnail((_LONGEST_SIDE_KEPT, _LONGEST_SIDE_KEPT), Image.Resampling.BOX)
        self._whole, original = np.asarray(whole), view.images[source].decode()
        self.source = with_long_side(np.asarray(original), SIDE)
        self.drawn, self.seen, self.moved = aligned(self._whole, self.source)
        # Changes are looked for no more finely than the less sharp of the two can show them.
        scale = min(max(max(original.size), _LEAST_SHARP_SIDE) / SIDE, 1)
        height, width = (max(round(side * scale), 1) for side in self.seen.shape)
        self._sharp_size = min(width, whole.width), min(height, whole.height)
        self.notes: list[str] = []
        self.found = np.zeros(self.seen.shape, bool)
        """What operators took for the drawing, to show it."""

    @property
    def encoder(self) -> Encoder:
        assert self._encoder, "this protocol needs an encoder"
        return self._encoder

    @cached_property
    def as_drawn(self) -> Pixels:
        """The picture at its own size, for one that replaces the scene."""
        return without_bars(self._whole, self.source)

    @cached_property
    def drawn_colours(self) -> Floats:
        return lab(self.drawn)

    @cached_property
    def source_colours(self) -> Floats:
        """The source's colours, with the picture's drift."""
        return lab(self._drifted)

    @cached_property
    def _drifted(self) -> Pixels:
        return with_drift_of(self.drawn, self.source, self.seen)

    @cached_property
    def _changes(self) -> Bits:
        return changed(self.drawn, self._drifted, self.seen, self._sharp_size)

    @cached_property
    def changed(self) -> Bits:
        return resized(self._changes.astype(np.uint8), (self.seen.shape[1], self.seen.shape[0])) > 0

    @property
    def is_unedited(self) -> bool:
        return not is_an_edit(self._changes)

    @property
    def is_only_filtered(self) -> bool:
        """Whether a filter explains it. It is stricter than `is_unedited`: a small mark or greying is no edit."""
        return is_only_filtered(self.drawn, self.source, self.seen)

    @property
    def is_blank(self) -> bool:
        return bool(np.ptp(cv2.blur(self.drawn, (5, 5)).reshape(-1, 3).T.copy(), axis=1).max() < VISIBLE)

    @property
    def shows_the_scene(self) -> bool:
        """Whether it is roughly the source, as generators redraw it. A plain scene is known by its shade."""
        if edge_similarity(self.drawn, self.source, self.seen, side=64) > _SAME_SCENE:
            return True
        drawn, source = self.drawn_colours[..., 0], lab(self.source)[..., 0]
        return bool(np.mean(np.abs(drawn - source) < VISIBLE / 2) > 0.6 and np.std(source) < VISIBLE)

    @property
    def is_grey(self) -> bool:
        """Whether the picture has no colour, but for a faint cast."""
        return _is_grey(self.drawn)

    @property
    def is_greyed(self) -> bool:
        """Whether it is the same scene without its colour, or half as bright if that had next to none."""
        if not (self.is_grey and self.shows_the_scene and self._brightness >= _DARKENED[0]):
            return False
        return self.lost_its_colour(besides=~self.seen) or (_is_grey(self.source) and self._brightness <= _DARKENED[1])

    def lost_its_colour(self, *, besides: Bits) -> bool:
        had_colour = (chroma(self.source) > 32) & ~besides
        if had_colour.mean() < 0.002:
            return False
        sampled = self.drawn[::8, ::8].reshape(-1, 3).astype(np.float32)
        cast = np.median(sampled - sampled.mean(axis=1, keepdims=True), axis=0).clip(-_FAINT_CAST, _FAINT_CAST)
        left = np.ptp(self.drawn[had_colour] - cast, axis=1).mean() / min(max(self._brightness, 0.1), 1)
        return bool(left < 0.3 * chroma(self.source)[had_colour].mean())

    @property
    def _brightness(self) -> float:
        drawn, source = (float(greyscale(image).mean()) for image in (self.drawn, self.source))
        return drawn / max(source, 1)

    def point_at(self, column: float, row: float) -> Point:
        height, width = self.seen.shape
        return Point(round(float(column + 0.5) / width, 4), round(float(row + 0.5) / height, 4))

    def pixel_at(self, point: Point) -> tuple[int, int]:
        """The column and row of a point."""
        height, width = self.seen.shape
        return min(max(int(point.x * width), 0), width - 1), min(max(int(point.y * height), 0), height - 1)


def _is_grey(pixels: Pixels) -> bool:
    return bool(np.mean(chroma(pixels) > 32) < 0.02)
