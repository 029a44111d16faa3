"""Masks that are stored as pictures. One rule decides what their target is."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from spatialtests.core.errors import DataError
from spatialtests.core.images import LazyImage

_FIX = "Save it as a PNG with a white target on black."

_MOST_IN_BETWEEN = 0.05
"""The share of a mask that may be neither dark nor bright. More is no blurred edge, but a heat map or a photo."""

_MOST_OF_THE_BORDER = 0.8
"""What holds more of the border is the background, even if the true target touches an edge."""


def mask_pixels(mask: LazyImage, photo: LazyImage) -> NDArray[np.bool_]:
    """The pixels that are neither black nor transparent, at the mask's size. Raises where they are not the target."""
    levels = _levels(mask.decode_as_layer_of(photo))
    distinct = np.unique(levels)
    peak = float(distinct[-1])
    # JPEG and smooth resizing leave several levels next to the brightest. A map of labels does not.
    is_blurred = peak >= 64 and len(distinct) > 2 and distinct[-2] >= 0.96 * peak
    target: NDArray[np.bool_] = levels > (peak / 2 if is_blurred else 0)
    if is_blurred and ((levels > peak / 4) & (levels < peak * 3 / 4)).mean() > _MOST_IN_BETWEEN:
        raise DataError(f"the mask {mask.name} has many shades, so its target is ambiguous. {_FIX}")
    if np.concatenate([target[[0, -1]], target[1:-1, [0, -1]]], axis=None).mean() > _MOST_OF_THE_BORDER:
        raise DataError(f"the mask {mask.name} has no black background, so nearly any point would hit it. {_FIX}")
    return target


def _levels(layer: Image.Image) -> NDArray[Any]:
    """Each pixel's brightest channel, or its opacity where all that is opaque is black."""
    if layer.mode == "F" or layer.mode.startswith("I"):
        levels: NDArray[Any] = np.nan_to_num(np.asarray(layer))
        return levels * 255 if layer.mode == "F" and levels.max() <= 1 else levels
    if layer.mode in ("1", "L") and not layer.has_transparency_data:
        return np.asarray(layer.convert("L"))
    red, green, blue, opacity = (np.asarray(band) for band in layer.convert("RGBA").split())
    brightness = np.where(opacity > opacity.max() // 2, np.maximum(np.maximum(red, green), blue), 0)
    return opacity if opacity.min() == 0 and not brightness.any() else brightness
