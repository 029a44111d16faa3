"""Makes the report's pictures. They wait in the run's folder, until the page takes them in or they go beside it."""

import io
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from hashlib import sha256
from math import ceil
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw
from pydantic import BaseModel

from spatialtests.core.clips import LazyClip
from spatialtests.core.errors import DataError, RunError
from spatialtests.core.files import replacing
from spatialtests.core.frames import chosen
from spatialtests.core.geometry import Size
from spatialtests.core.hashing import digest_of
from spatialtests.core.images import LazyImage
from spatialtests.core.regions import Region
from spatialtests.core.store import Store

BESIDE = "report-images"
"""The folder beside the page, and that in the run's folder."""

THUMBNAIL_SIDE, CONVERTED_SIDE = 512, 2048

FRAMES_SHOWN = 8

GREEN, BLUE = (0, 230, 118), (26, 115, 255)

_FRAME_SIDE, _COLUMNS, _GAP = 200, 4, 3

_QUALITY = 75

_OPACITY = bytes([0, 50, 255])
"""Outside a region, inside it, and on its edge."""


class Picture(BaseModel):
    """An image, or some frames of a video. Its files are named by their paths from the page."""

    small: str | None = None
    full: str | None = None
    size: Size = Size(1, 1)
    caption: str | None = None
    """Only a video has one."""


class PictureFiles:
    """Writes the pictures of one task. Images at full size stop once they have taken `room` bytes."""

    def __init__(self, run_folder: Path, cache: Path, room: int) -> None:
        self._run_folder, self._kept, self._room = run_folder, Store(cache, "thumbnails", ".jpg"), room
        self._pictures: dict[str, Picture] = {}

    @property
    def has_room(self) -> bool:
        return self._room > 0

    def picture(self, image: LazyImage, *, with_thumbnail: bool) -> Picture:
        """The image's files. Samples that share a photo share one `Picture`."""
        read = cache(image.packed)  # Reading it may mean rendering it.
        picture = self._pictures.get(image.digest) or Picture(size=image.size)
        if with_thumbnail and not picture.small:
            picture.small = self._write(self._shrunk(image.digest, read, THUMBNAIL_SIDE), "jpeg")
        is_shown_whole = picture.small and max(picture.size) <= THUMBNAIL_SIDE
        if self.has_room and not (picture.full or is_shown_whole):
            content, suffix = self._full_size(image.digest, read)
            picture.full = self._write(content, suffix)
            self._room -= len(content)
        self._pictures[image.digest] = picture
        return picture

    def frame_sheet(self, clip: LazyClip) -> Picture:
        """One picture of up to `FRAMES_SHOWN` of the frames that the model got, each with its time."""
        places = chosen(len(clip.frames), min(FRAMES_SHOWN, len(clip.frames)))
        key = digest_of(clip.digest, [clip.frames[place].digest for place in places], _FRAME_SIDE, _QUALITY)
        content = self._cached(key) or self._keep(key, _sheet(clip, places))
        return Picture(small=self._write(content, "jpeg"), size=Size(*Image.open(io.BytesIO(content)).size))

    def mask(self, region: Region, shape: Size, colour: tuple[int, int, int]) -> str:
        """The region in a see-through colour, for laying over a picture of that shape."""
        scale = THUMBNAIL_SIDE / max(shape)
        inside = region.raster(Size(*(max(round(side * scale), 1) for side in shape)))
        around = np.pad(inside, 2)
        core = inside & around[4:, 2:-2] & around[:-4, 2:-2] & around[2:-2, 4:] & around[2:-2, :-4]
        picture, file = Image.fromarray(2 * inside.astype(np.uint8) - core), io.BytesIO()
        picture.putpalette(colour * len(_OPACITY))
        picture.save(file, "PNG", transparency=_OPACITY)
        return self._write(file.getvalue(), "png")

    def _full_size(self, digest: str, read: Callable[[], LazyImage]) -> tuple[bytes, str]:
        if converted := self._cached(digest_of(digest, CONVERTED_SIDE, _QUALITY)):
            return converted, "jpeg"
        return file_for_browsers(read()) or (self._shrunk(digest, read, CONVERTED_SIDE), "jpeg")

    def _shrunk(self, digest: str, read: Callable[[], LazyImage], side: int) -> bytes:
        key = digest_of(digest, side, _QUALITY)
        return self._cached(key) or self._keep(key, _decoded(read(), side))

    def _cached(self, key: str) -> bytes | None:
        """A JPEG from the cache, or else a run that asks nothing would spend its time on decoding."""
        content = self._kept.get(key) or b""
        with suppress(OSError), Image.open(io.BytesIO(content), formats=["JPEG"]) as kept:
            kept.draft("L", (1, 1))  # It need only be whole.
            kept.load()
            return content
        return None

    def _keep(self, key: str, image: Image.Image) -> bytes:
        image.save(file := io.BytesIO(), "JPEG", quality=_QUALITY)
        with suppress(RunError):  # A read-only cache only costs time.
            self._kept.put(key, file.getvalue())
        return file.getvalue()

    def _write(self, content: bytes, suffix: str) -> str:
        path = f"{BESIDE}/{sha256(content).hexdigest()}.{suffix}"
        try:
            with replacing(self._run_folder / path, durable=False) as draft:
                draft.write_bytes(content)
        except OSError as cause:
            self._room = 0
            raise DataError(f"Its pictures could not be written: {cause.strerror}.") from cause
        return path


def file_for_browsers(image: LazyImage) -> tuple[bytes, str] | None:
    """The image's own file and its suffix, if a browser shows that as the model saw it.

    A file with EXIF or XMP data is not handed on: that may turn it, or tell where it was taken.
    """
    held = image.packed()
    content = held.source()
    if not isinstance(content, bytes) or b"eXIf" in content:
        return None
    with suppress(OSError), held.open() as opened:
        is_plain = opened.mode in ("RGB", "RGBA", "L", "P") and not opened.info.keys() & {"exif", "xmp"}
        if is_plain and opened.format in ("JPEG", "PNG", "WEBP"):
            return content, opened.format.lower()
    return None


def _sheet(clip: LazyClip, places: list[int]) -> Image.Image:
    frames = [_decoded(clip.frames[place], _FRAME_SIDE) for place in places]
    width, height = frames[0].width + _GAP, frames[0].height + _GAP
    size = min(len(frames), _COLUMNS) * width - _GAP, ceil(len(frames) / _COLUMNS) * height - _GAP
    sheet, times = Image.new("RGB", size, "white"), clip.timing().times
    for number, (frame, place) in enumerate(zip(frames, places, strict=True)):
        pen, label = ImageDraw.Draw(frame), f" {times[place]:.1f} s "
        pen.rectangle((0, 0, pen.textlength(label, font_size=16), 19), "white")
        pen.text((0, 0), label, "black", font_size=16)
        sheet.paste(frame, (number % _COLUMNS * width, number // _COLUMNS * height))
    return sheet


def _decoded(image: LazyImage, longest_side: int) -> Image.Image:
    small = image.decode()
    small.thumbnail((longest_side, longest_side))
    return small
