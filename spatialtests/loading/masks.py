"""Masks that are stored as pictures."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from spatialtests.images import LazyImage


def mask_pixels(
    mask: LazyImage, photo: LazyImage, *, channel: Literal["first", "grey"], above: int = 0
) -> NDArray[np.bool_]:
    """Where that channel is `above` a level and not wholly transparent, at the mask's own size."""
    layer = mask.decode_as_layer_of(photo)
    opaque = np.asarray(layer.convert("RGBA").getchannel("A")) > 0 if layer.has_transparency_data else True
    if layer.mode not in ("1", "L", "F") and not layer.mode.startswith("I"):
        # A palette has no first channel, and which of its entries is 0 is an accident.
        layer = layer.convert("RGB").getchannel(0) if channel == "first" and layer.mode != "P" else layer.convert("L")
    levels = np.asarray(layer)
    return (levels > (above if levels.max() > 1 else 0)) & opaque  # A mask may be stored as 0 and 1.
