"""Makes thumbnails and overlays, as data URLs that the page can hold."""

import io
from base64 import b64encode
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image

from spatialtests.core.errors import RunError
from spatialtests.core.geometry import Size
from spatialtests.core.hashing import digest_of
from spatialtests.core.images import LazyImage
from spatialtests.core.regions import Region
from spatialtests.core.store import Store

LONGEST_SIDE = 480

_QUALITY = 75

_GREEN, BLUE = (0, 230, 118), (60, 150, 255)

_OPACITY = bytes([0, 50, 255])
"""Outside a region, inside it, and on its edge."""


def thumbnail(image: LazyImage, cache: Path) -> tuple[str, Size]:
    """An image's thumbnail and its size. It is cached, or a run that asks nothing would spend its time on decoding."""
    key = digest_of(image.digest, LONGEST_SIDE, _QUALITY)
    store = Store(cache, "thumbnails", ".jpg")
    content = store.get(key) or b""
    with suppress(OSError), Image.open(io.BytesIO(content), formats=["JPEG"]) as kept:
        kept.load()
        return _data_url("jpeg", content), Size(*kept.size)

    small, file = image.decode(), io.BytesIO()
    small.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    small.save(file, "JPEG", quality=_QUALITY)
    with suppress(RunError):  # A read-only cache only costs time.
        store.put(key, file.getvalue())
    return _data_url("jpeg", file.getvalue()), Size(*small.size)


def overlay(region: Region, shape: Size, colour: tuple[int, int, int] = _GREEN) -> str:
    """The region in a see-through colour, for laying over a picture of that shape."""
    scale = LONGEST_SIDE / max(shape)
    inside = region.raster(Size(*(max(round(side * scale), 1) for side in shape)))
    around = np.pad(inside, 2)
    core = inside & around[4:, 2:-2] & around[:-4, 2:-2] & around[2:-2, 4:] & around[2:-2, :-4]
    picture, file = Image.fromarray(2 * inside.astype(np.uint8) - core), io.BytesIO()
    picture.putpalette(colour * len(_OPACITY))
    picture.save(file, "PNG", transparency=_OPACITY)
    return _data_url("png", file.getvalue())


def _data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{b64encode(content).decode()}"
