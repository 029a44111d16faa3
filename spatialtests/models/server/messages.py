"""Turns a request into chat messages, and its images into the files that a server is sent."""

import base64
import io
import math
import re
import struct
import warnings
from typing import Any

from PIL import ExifTags, Image

from spatialtests.core.geometry import Size
from spatialtests.core.records import Request
from spatialtests.models.server.arguments import ServerArguments

_MOST_AS_PNG = 3_500_000
"""The largest PNG of a photo, in bytes. In base64 it stays below the 5 MB that many servers take."""

_METADATA = {*range(0xE1, 0xEE), 0xEF, 0xFE}
"""JPEG's segments for EXIF, other applications and comments. JFIF's and Adobe's say how to decode it."""

_SCAN, _END = 0xDA, b"\xff\xd9"

_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]")
"""What ends a scan. Within one, 0xFF is followed by 0 or by the number of a restart."""


def as_messages(request: Request, arguments: ServerArguments) -> tuple[list[dict[str, Any]], Size | None]:
    """The request's messages, and the size that its first image was given, if it was resized here."""
    images = images_to_send(request, arguments)
    size = Size(*images[0].size) if arguments.max_pixels and images else None
    urls = (f"data:{kind};base64,{base64.b64encode(file).decode()}" for kind, file in uploads_of(request, images))
    parts = [
        {"type": "text", "text": part}
        if isinstance(part, str)
        else {"type": "image_url", "image_url": {"url": next(urls)}}
        for part in request.flat_parts
    ]
    # Some servers of text-only models take no list of parts.
    content = parts if images else request.prompt
    system = [{"role": "system", "content": arguments.system_prompt}] if arguments.system_prompt else []
    return [*system, {"role": "user", "content": content}], size


def images_to_send(request: Request, arguments: ServerArguments) -> list[Image.Image]:
    most = arguments.max_pixels
    if not most:
        return list(request.images)
    limits = {"multiple": arguments.size_multiple, "least": min(arguments.min_pixels, most), "most": most}
    return [image.resize(fitted(Size(*image.size), **limits), Image.Resampling.BICUBIC) for image in request.images]


def fitted(size: Size, *, multiple: int, least: int, most: int) -> Size:
    """The size that Qwen's processors choose, and so one that they leave alone."""
    nearest = Size(*(round(side / multiple) * multiple for side in size))
    area = nearest.width * nearest.height
    if least <= area <= most:
        return nearest
    wanted, rounded = (most, math.floor) if area > most else (least, math.ceil)
    shrink = math.sqrt(size.width * size.height / wanted)
    return Size(*(max(rounded(side / shrink / multiple), 1) * multiple for side in size))


def uploads_of(request: Request, images: list[Image.Image]) -> list[tuple[str, bytes]]:
    """The media type and content of each of `images`, which are the request's, perhaps resized."""
    files = [fetch() for fetch in request.jpeg_files] or [None] * len(images)
    return list(map(_upload, images, files))


def _upload(image: Image.Image, file: bytes | None) -> tuple[str, bytes]:
    """An image's media type and content. `file` is the JPEG that the image comes from, if it does."""
    if file and _shows(file, image) and (bare := _without_metadata(file)):
        return "image/jpeg", bare
    png = _encoded(image, "PNG", compress_level=3)
    if file and len(png) > _MOST_AS_PNG:  # A photo that had to be turned or resized.
        return "image/jpeg", _encoded(image, "JPEG", quality=95, subsampling=0)
    return "image/png", png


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
