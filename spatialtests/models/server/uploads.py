"""Turns images and frames into the files that a server is sent."""

import base64
import io
import math
import re
import struct
import threading
import warnings
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any, NamedTuple

from PIL import ExifTags, Image

from spatialtests.core.geometry import Size
from spatialtests.core.records import Clip, Request
from spatialtests.models.server.arguments import ServerArguments

_MOST_AS_PNG = 3_500_000
"""The largest PNG of a photo, in bytes. In base64 it stays below the 5 MB that many servers take."""

MOST_AS_PNG_FRAMES = 14_000_000
"""The same for all the frames of a clip, and a request of 20 MB."""

_METADATA = {*range(0xE1, 0xEE), 0xEF, 0xFE}
"""JPEG's segments for EXIF, other applications and comments. JFIF's and Adobe's say how to decode it."""

_SCAN, _END = 0xDA, b"\xff\xd9"

_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
"""What ends a scan. Within one, 0xFF is followed by 0 or by the number of a restart."""


class Upload(NamedTuple):
    """An image's file, in base64."""

    media_type: str
    data: str
    size: Size

    @property
    def url(self) -> str:
        return f"data:{self.media_type};base64,{self.data}"

    @property
    def content(self) -> bytes:
        return base64.b64decode(self.data)


class Uploads:
    """Encodes each image and clip of some requests once, for all the threads that send them."""

    def __init__(self, arguments: ServerArguments, most_as_png_frames: int = MOST_AS_PNG_FRAMES) -> None:
        self._arguments, self._most_as_png_frames = arguments, most_as_png_frames
        self._locks: dict[Hashable, threading.Lock] = {}
        self._encoded: dict[Hashable, list[Upload]] = {}

    def of(self, request: Request) -> list[Upload]:
        """One for each of the request's images. It must outlive this object, which knows images by their `id`."""
        files = dict(zip(map(id, request.images), request.jpeg_files, strict=False))
        uploads = []
        for part in request.parts:
            if isinstance(part, Clip):
                uploads += self._once(tuple(map(id, part.frames)), partial(self._frames, part.frames))
            elif not isinstance(part, str):
                uploads += self._once(id(part), partial(self._photo, part, files.get(id(part))))
        return uploads

    def _once(self, key: Hashable, encode: Callable[[], list[Upload]]) -> list[Upload]:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._encoded:
                self._encoded[key] = encode()
            return self._encoded[key]

    def _photo(self, image: Image.Image, fetch_jpeg: Callable[[], bytes | None] | None) -> list[Upload]:
        image, file = self._resized(image), fetch_jpeg() if fetch_jpeg else None
        if file and _shows(file, image) and (bare := _without_metadata(file)):
            return [_upload(image, "image/jpeg", bare)]
        png = _png(image)
        if file and len(png) > _MOST_AS_PNG:  # A photo that had to be turned or resized.
            return [_as_jpeg(image)]
        return [_upload(image, "image/png", png)]

    def _frames(self, frames: Sequence[Image.Image]) -> list[Upload]:
        """PNG, which keeps every pixel, unless the clip would then be too large."""
        uploads, total = [], 0
        for frame in map(self._resized, frames):
            png = _png(frame)
            total += len(png)
            if total > self._most_as_png_frames:
                return [_as_jpeg(self._resized(one)) for one in frames]
            uploads.append(_upload(frame, "image/png", png))
        return uploads

    def _resized(self, image: Image.Image) -> Image.Image:
        most, multiple = self._arguments.max_pixels, self._arguments.size_multiple
        if not most:
            return image
        size = fitted(Size(*image.size), multiple=multiple, least=min(self._arguments.min_pixels, most), most=most)
        return image.resize(size, Image.Resampling.BICUBIC)


def fitted(size: Size, *, multiple: int, least: int, most: int) -> Size:
    """The size that Qwen's processors choose, and so one that they leave alone."""
    nearest = Size(*(round(side / multiple) * multiple for side in size))
    area = nearest.width * nearest.height
    if least <= area <= most:
        return nearest
    wanted, rounded = (most, math.floor) if area > most else (least, math.ceil)
    shrink = math.sqrt(size.width * size.height / wanted)
    return Size(*(max(rounded(side / shrink / multiple), 1) * multiple for side in size))


def _upload(image: Image.Image, media_type: str, file: bytes) -> Upload:
    return Upload(media_type, base64.b64encode(file).decode(), Size(*image.size))


def _png(image: Image.Image) -> bytes:
    return _encoded(image, "PNG", compress_level=3)


def _as_jpeg(image: Image.Image) -> Upload:
    return _upload(image, "image/jpeg", _encoded(image, "JPEG", quality=95, subsampling=0))


def _encoded(image: Image.Image, kind: str, **settings: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **settings)
    return file.getvalue()


def _without_metadata(jpeg: bytes) -> bytes | None:
    """A JPEG without its metadata, which may say where it was taken. None if its segments cannot be followed."""
    kept, position = [jpeg[:2]], 2
    while not jpeg.startswith(_END, position):  # Phones append further pictures after the end mark.
        if position + 4 > len(jpeg) or not _MARKER.match(jpeg, position):
            return None
        kind, length = struct.unpack_from(">xBH", jpeg, position)
        end = position + 2 + length
        if kind == _SCAN:
            following = _MARKER.search(jpeg, end)
            end = following.start() if following else len(jpeg)
        if kind not in _METADATA:
            kept.append(jpeg[position:end])
        position = end
    return b"".join([*kept, _END])


def _shows(jpeg: bytes, image: Image.Image) -> bool:
    """Whether the image that was decoded from this file was neither turned, resized nor converted. Decodes nothing."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(jpeg)) as stored:
            is_upright = stored.getexif().get(ExifTags.Base.Orientation) not in range(2, 9)
            return is_upright and stored.mode in ("RGB", "L") and stored.size == image.size
    except (OSError, SyntaxError, ValueError, TypeError, struct.error):  # Pillow's, for a damaged EXIF block.
        return False
