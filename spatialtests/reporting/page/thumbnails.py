"""Makes thumbnails and overlays, as data URLs that the page can hold."""

import io
from base64 import b64encode
from collections.abc import Callable
from contextlib import suppress
from math import ceil
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from spatialtests.core.clips import LazyClip
from spatialtests.core.errors import RunError
from spatialtests.core.frames import chosen
from spatialtests.core.geometry import Size
from spatialtests.core.hashing import digest_of
from spatialtests.core.images import LazyImage
from spatialtests.core.regions import Region
from spatialtests.core.store import Store

LONGEST_SIDE = 480

FRAMES_SHOWN = 8

_FRAME_SIDE, _COLUMNS, _GAP = 200, 4, 3

_QUALITY = 75

_GREEN, BLUE = (0, 230, 118), (60, 150, 255)

_OPACITY = bytes([0, 50, 255])
"""Outside a region, inside it, and on its edge."""


def thumbnail(image: LazyImage, cache: Path) -> tuple[str, Size]:
    """An image's thumbnail and its size."""
    return _kept(digest_of(image.digest, LONGEST_SIDE, _QUALITY), lambda: _shrunk(image, LONGEST_SIDE), cache)


def frame_sheet(clip: LazyClip, cache: Path) -> tuple[str, Size]:
    """One picture of up to `FRAMES_SHOWN` of the frames that the model got, each with its time, and its size."""
    places = chosen(len(clip.frames), min(FRAMES_SHOWN, len(clip.frames)))

    def draw() -> Image.Image:
        frames = [_shrunk(clip.frames[place], _FRAME_SIDE) for place in places]
        width, height = frames[0].width + _GAP, frames[0].height + _GAP
        size = min(len(frames), _COLUMNS) * width - _GAP, ceil(len(frames) / _COLUMNS) * height - _GAP
        sheet, times = Image.new("RGB", size, "white"), clip.timing().times
        for number, (frame, place) in enumerate(zip(frames, places, strict=True)):
            pen, label = ImageDraw.Draw(frame), f" {times[place]:.1f} s "
            pen.rectangle((0, 0, pen.textlength(label, font_size=16), 19), "white")
            pen.text((0, 0), label, "black", font_size=16)
            sheet.paste(frame, (number % _COLUMNS * width, number // _COLUMNS * height))
        return sheet

    digests = [clip.frames[place].digest for place in places]
    return _kept(digest_of(clip.digest, digests, _FRAME_SIDE, _QUALITY), draw, cache)


def _kept(key: str, draw: Callable[[], Image.Image], cache: Path) -> tuple[str, Size]:
    """A picture from the cache, or else a run that asks nothing would spend its time on decoding."""
    store = Store(cache, "thumbnails", ".jpg")
    content = store.get(key) or b""
    with suppress(OSError), Image.open(io.BytesIO(content), formats=["JPEG"]) as kept:
        kept.load()
        return _data_url("jpeg", content), Size(*kept.size)

    small, file = draw(), io.BytesIO()
    small.save(file, "JPEG", quality=_QUALITY)
    with suppress(RunError):  # A read-only cache only costs time.
        store.put(key, file.getvalue())
    return _data_url("jpeg", file.getvalue()), Size(*small.size)


def _shrunk(image: LazyImage, longest_side: int) -> Image.Image:
    small = image.decode()
    small.thumbnail((longest_side, longest_side))
    return small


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
