"""A photo's depth, as an array and as a picture."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from spatialtests.core.errors import DataError
from spatialtests.core.hashing import digest_of
from spatialtests.core.images import LazyImage

PICTURE_VERSION = 1
"""Part of each picture's identity in the reply cache. Raise it with any change to the pixels."""

_HORIZON = 20
"""Farthest depth shown, in lower quartiles. Depth Pro puts the sky at up to 10 km, which would leave all else black."""

Depths = NDArray[np.float32]

DepthUnit = Literal["metres", "relative", "tiles", "as stored"]


@dataclass(frozen=True)
class DepthMap:
    """A photo's depth, known by its digest and loaded on demand."""

    name: str
    digest: str
    unit: DepthUnit
    load: Callable[[], Depths]
    """Returns an array of the upright photo's height and width, in which larger is farther."""

    @classmethod
    def from_image(cls, stored: LazyImage, photo: LazyImage) -> "DepthMap":
        digest = digest_of("stored depth", stored.digest, photo.digest)
        return cls(stored.name, digest, "as stored", partial(_stored_depths, stored, photo))

    @property
    def picture(self) -> LazyImage:
        digest = digest_of("depth picture", PICTURE_VERSION, self.digest)
        return LazyImage(self.name, digest, lambda: as_picture(depths_of(self), in_metres=self.unit == "metres"))


@lru_cache(maxsize=1)  # A request needs the map's picture, and then its array.
def depths_of(depth: DepthMap) -> Depths:
    return depth.load()


def as_picture(depths: Depths, *, in_metres: bool = False) -> Image.Image:
    """The nearest reading is black and the farthest white. A sensor's holes, at 0 or NaN, are black too."""
    known = np.isfinite(depths) & (depths > 0)
    readings = depths[known] if known.any() else np.zeros(1)
    near, far = float(readings.min()), float(readings.max())
    if in_metres:
        far = min(far, _HORIZON * float(np.quantile(readings, 0.25)))
    stretched = (np.where(known, np.minimum(depths, far), near) - near) / ((far - near) or 1)
    return Image.fromarray(np.rint(255 * stretched).astype(np.uint8))


def _stored_depths(stored: LazyImage, photo: LazyImage) -> Depths:
    layer = stored.decode_as_layer_of(photo)
    values = np.asarray(layer if layer.mode.startswith(("I", "F")) else layer.convert("RGB"))
    if values.ndim == 3:
        if (values != values[..., :1]).any():
            raise DataError(
                f"the depth map {stored.name} is a colour picture (mode {layer.mode}, {layer.width} x "
                f"{layer.height}), whose distances cannot be read. Estimate depth with --depth=MODEL instead."
            )
        values = values[..., 0]
    # Blending would invent distances between an object and what lies behind it.
    resized = Image.fromarray(values.astype(np.float32)).resize(photo.size, Image.Resampling.NEAREST)
    return np.array(resized, dtype=np.float32)
