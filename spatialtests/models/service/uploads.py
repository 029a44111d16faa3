"""An image as the file that a server is sent."""

import io
import struct

from PIL import Image

_MOST_AS_PNG = 3_500_000
"""In base64 it stays below the 5 MB that many servers take."""
_METADATA = {*range(0xE1, 0xEE), 0xEF, 0xFE}
"""JPEG's segments for EXIF, other applications and comments. JFIF's and Adobe's say how to decode it."""
_SCAN = 0xDA


def upload(image: Image.Image, file: bytes | None) -> tuple[str, bytes]:
    """Its media type and content. `file` is the JPEG that the image comes from, if it does."""
    if file and (bare := _without_metadata(file)) and _shows(bare, image):
        return "image/jpeg", bare
    png = as_png(image)
    if file and len(png) > _MOST_AS_PNG:  # A photo that had to be turned or resized.
        smaller = io.BytesIO()
        image.save(smaller, "JPEG", quality=95, subsampling=0)
        return "image/jpeg", smaller.getvalue()
    return "image/png", png


def as_png(image: Image.Image) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=3)
    return file.getvalue()


def _without_metadata(jpeg: bytes) -> bytes | None:
    """A photo's EXIF block may say where it was taken. None if its segments cannot be followed."""
    kept, position = [jpeg[:2]], 2
    while position + 4 <= len(jpeg):
        start, kind, length = struct.unpack_from(">BBH", jpeg, position)
        if start != 0xFF:
            break
        if kind == _SCAN:  # Phones append further pictures after the end mark.
            return b"".join([*kept, *jpeg[position:].partition(b"\xff\xd9")[:2]])
        if kind not in _METADATA:
            kept.append(jpeg[position : position + 2 + length])
        position += 2 + length
    return None


def _shows(jpeg: bytes, image: Image.Image) -> bool:
    """Whether a server that decodes the file gets these very pixels."""
    try:
        with Image.open(io.BytesIO(jpeg)) as decoded:
            is_alike = decoded.mode in ("RGB", "L") and decoded.size == image.size
            return is_alike and decoded.convert("RGB").tobytes() == image.tobytes()
    except OSError:
        return False
