"""A request as chat messages."""

import base64
import math
from typing import Any

from PIL import Image

from spatialtests.models.service.arguments import ServiceArguments
from spatialtests.models.service.uploads import upload
from spatialtests.records import Request, Size


def as_messages(request: Request, arguments: ServiceArguments) -> tuple[list[dict[str, Any]], Size | None]:
    """Also the size that the first image was given, if it was resized here."""
    images = images_to_send(request, arguments)
    size = Size(*images[0].size) if arguments.max_pixels and images else None
    urls = (f"data:{kind};base64,{base64.b64encode(file).decode()}" for kind, file in uploads_of(request, images))
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    # Some servers of text-only models take no list of parts.
    content = [*parts, {"type": "text", "text": request.prompt}] if parts else request.prompt
    messages = [{"role": "user", "content": content}]
    system = [{"role": "system", "content": arguments.system_prompt}] if arguments.system_prompt else []
    return [*system, *messages], size


def images_to_send(request: Request, arguments: ServiceArguments) -> list[Image.Image]:
    if not (most := arguments.max_pixels):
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
    """The media type and content of each. `images` are the request's, perhaps resized."""
    files = [fetch() for fetch in request.jpeg_files] or [None] * len(images)
    return list(map(upload, images, files))
