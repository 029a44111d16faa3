"""Parts of an image, in fractions of its width and height. Their pixels or size are fetched only on need."""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from typing import Any, Protocol

import numpy as np
import shapely
from numpy.typing import NDArray

from spatialtests.core.geometry import Box, Point, Size

_ROUNDING = 1e-9
"""So that pixel 29 of 100 is pixel 29 again after the trip through 0.29."""


class Region(Protocol):
    """A part of an image that a point or a box can be scored against."""

    @property
    def stored(self) -> dict[str, Any]:
        """Its identity, as JSON."""

    @property
    def area(self) -> float: ...

    @property
    def bounds(self) -> Box | None:
        """The smallest box around it, or None if it is empty."""

    def holds(self, point: Point) -> bool:
        """Whether the point is inside. A point off the image is in no region."""

    def share_of(self, box: Box) -> float:
        """How much of a box with some area lies inside."""

    def raster(self, size: Size) -> NDArray[np.bool_]:
        """Which pixels of a picture of that size it covers, for showing it."""


@dataclass(frozen=True, eq=False)
class Mask:
    """A region that is given pixel by pixel."""

    digest: str
    load: Callable[[], NDArray[np.bool_]]
    nearest_pixel: bool = False
    """RoboSpatial's way: 0 and 1 are the centres of the outer pixels, not their edges."""

    @classmethod
    def of(cls, pixels: NDArray[np.bool_]) -> "Mask":
        """A mask of these pixels. They are kept compressed, since a run keeps a mask for each picture."""
        shape, packed = pixels.shape, zlib.compress(np.packbits(pixels).tobytes(), 1)

        def load() -> NDArray[np.bool_]:
            bits = np.unpackbits(np.frombuffer(zlib.decompress(packed), np.uint8), count=math.prod(shape))
            return bits.reshape(shape).astype(bool)

        return cls(sha256(str(shape).encode() + np.packbits(pixels).tobytes()).hexdigest(), load)

    @property
    def stored(self) -> dict[str, Any]:
        return {"mask": self.digest}

    @property
    def size(self) -> Size:
        bits, width = self._packed
        return Size(width, len(bits))

    @cached_property
    def area(self) -> float:
        return float(self._pixels.mean())

    @property
    def bounds(self) -> Box | None:
        pixels = self._pixels
        height, width = pixels.shape
        columns, rows = (np.flatnonzero(pixels.any(axis=axis)).tolist() for axis in (0, 1))
        if not rows:
            return None
        return Box(columns[0] / width, rows[0] / height, (columns[-1] + 1) / width, (rows[-1] + 1) / height)

    def holds(self, point: Point) -> bool:
        bits, width = self._packed
        column, row = self._index(point.x, width), self._index(point.y, len(bits))
        if not (point.on_image and column < width and row < len(bits)):
            return False
        return bool(np.unpackbits(bits[row])[column])

    def share_of(self, box: Box) -> float:
        pixels = self._pixels
        down = _shares_by_pixel(box.top, box.bottom, pixels.shape[0])
        across = _shares_by_pixel(box.left, box.right, pixels.shape[1])
        window = pixels[down > 0][:, across > 0]
        return round(float(down[down > 0] @ window @ across[across > 0]), 12)

    def raster(self, size: Size) -> NDArray[np.bool_]:
        rows, columns = _centres(size.height) * self.size.height, _centres(size.width) * self.size.width
        return np.asarray(self._pixels[np.ix_(rows.astype(int), columns.astype(int))], dtype=bool)

    def _index(self, fraction: float, pixels: int) -> int:
        return round(fraction * (pixels - 1)) if self.nearest_pixel else math.floor(fraction * pixels + _ROUNDING)

    @cached_property
    def _packed(self) -> tuple[NDArray[np.uint8], int]:
        """A bit per pixel, and the width: a run keeps hundreds of photo-sized masks."""
        pixels = self.load()
        return np.packbits(pixels, axis=1), pixels.shape[1]

    @property
    def _pixels(self) -> NDArray[np.uint8]:
        bits, width = self._packed
        return np.unpackbits(bits, axis=1, count=width)


@dataclass(frozen=True, eq=False)
class Shape:
    """A polygon, edges included."""

    stored: dict[str, Any]
    build: Callable[[], shapely.Geometry]

    @classmethod
    def hull_of(cls, points: Sequence[Point]) -> "Shape":
        return cls({"hull_of": points}, lambda: shapely.MultiPoint(points).convex_hull)

    @property
    def area(self) -> float:
        return float(self._geometry.area)

    @property
    def bounds(self) -> Box | None:
        return None if self._geometry.is_empty else Box(*self._geometry.bounds)

    def holds(self, point: Point) -> bool:
        return point.on_image and bool(shapely.dwithin(self._geometry, shapely.Point(point), _ROUNDING))

    def share_of(self, box: Box) -> float:
        return float(self._geometry.intersection(shapely.box(*box)).area / box.area)

    def raster(self, size: Size) -> NDArray[np.bool_]:
        return np.asarray(shapely.contains_xy(self._geometry, _centres(size.width), _centres(size.height)[:, None]))

    @property
    def rings(self) -> list[NDArray[np.float64]]:
        """The corners of its outline, and of each hole."""
        return [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(self._geometry))]

    @cached_property
    def _geometry(self) -> shapely.Geometry:
        return self.build()


def iou(one: Box, other: Box) -> float:
    """Intersection over union, with continuous areas. Boxes without area overlap nothing."""
    if not (one.area and other.area):
        return 0.0
    shared = float(shapely.box(*one).intersection(shapely.box(*other)).area)
    return min(shared / (one.area + other.area - shared), 1.0)


def _centres(pixels: int) -> NDArray[np.float64]:
    return (np.arange(pixels, dtype=np.float64) + 0.5) / pixels


def _shares_by_pixel(start: float, end: float, pixels: int) -> NDArray[np.float64]:
    """How much of a stretch falls on each pixel. What lies off the image falls on none."""
    return np.diff(np.clip(np.arange(pixels + 1) / pixels, start, end)) / (end - start)
