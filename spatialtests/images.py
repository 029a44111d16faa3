"""Images that are known by their content and decoded only when a model needs them."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image, UnidentifiedImageError

from spatialtests.errors import DataError, describe
from spatialtests.files import MEGABYTE
from spatialtests.hashing import digest_of_file
from spatialtests.records import Size

MAX_PIXELS = 80_000_000
MAX_MEGABYTES = 512
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM")
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""What each EXIF orientation asks for."""
_SIDEWAYS = {_TURNS[orientation] for orientation in (5, 6, 7, 8)}


class Header(NamedTuple):
    size: Size
    """When upright."""
    turn: Image.Transpose | None = None


@dataclass(frozen=True)
class LazyImage:
    """An image that is not in memory."""

    name: str
    """Where it comes from, for messages."""
    digest: str
    open: Callable[[], Image.Image]
    known_header: Header | None = None
    """Spares opening it again for its size."""

    @classmethod
    def from_file(cls, path: Path | str) -> "LazyImage":
        try:
            if (path := Path(path)).stat().st_size > MAX_MEGABYTES * MEGABYTE:
                raise DataError(f"the image {path} is larger than the limit of {MAX_MEGABYTES} MB. Shrink it.")
            if not path.is_file():  # Reading a pipe would never end.
                raise DataError(f"the image {path} is not a plain file. Replace it.")
            digest = digest_of_file(path)
        except OSError as cause:
            raise DataError(f"cannot read the image {path}: {cause.strerror}") from cause
        return cls.from_encoded(str(path), digest, path.read_bytes)

    @classmethod
    def from_image(cls, image: Image.Image, name: str = "made in Python") -> "LazyImage":
        """Its pixels as they are now. They stay in memory, compressed."""
        content = as_png(image, name)
        return cls.from_content(name, content, lambda: content)

    @classmethod
    def from_content(cls, name: str, content: bytes, fetch: Callable[[], bytes]) -> "LazyImage":
        """An image whose file `content` is at hand now, and is let go until `fetch` reads it again."""
        image = cls.from_encoded(name, sha256(content).hexdigest(), fetch)
        try:
            return replace(image, known_header=replace(image, open=partial(_open, content))._header)
        except DataError:
            return image  # An error only if it is needed.

    @classmethod
    def from_encoded(cls, name: str, digest: str, fetch: Callable[[], bytes]) -> "LazyImage":
        """An image whose file content `fetch` returns, and whose SHA-256 is `digest`."""

        def open_unchanged() -> Image.Image:
            content = fetch()
            # The reply is cached under the digest, so it must be a reply to these very bytes.
            if sha256(content).hexdigest() != digest:
                raise DataError("it changed during the run")
            return _open(content)

        return cls(name, digest, open_unchanged)

    @property
    def size(self) -> Size:
        return self._header.size

    def decode(self) -> Image.Image:
        """The pixels: upright, 8-bit RGB, without metadata."""
        with self._opened() as image:
            return _rgb(_turned(image, _turn_of(image)))

    def decode_as_layer_of(self, photo: "LazyImage") -> Image.Image:
        """A mask or depth map in its own mode and size, the same way up as the upright photo."""
        with self._opened() as image:
            layer = _turned(image, _turn_of(image))
        # A layer that was made from the photo's stored pixels lacks its EXIF turn. Only its shape can show that.
        size, turn = photo._header
        crosswise = (layer.width - layer.height) * (size.width - size.height) < 0
        return _turned(layer, turn) if crosswise and turn in _SIDEWAYS else layer

    @cached_property
    def _header(self) -> Header:
        if self.known_header:
            return self.known_header
        with self._opened() as image:
            turn = _turn_of(image)
            return Header(Size(image.height, image.width) if turn in _SIDEWAYS else Size(*image.size), turn)

    @contextmanager
    def _opened(self) -> Iterator[Image.Image]:
        try:
            image = self.open()
            if image.width * image.height > MAX_PIXELS:
                raise DataError(f"it has more than {MAX_PIXELS:,} pixels")
            yield image
        except UnidentifiedImageError:
            raise DataError(f"the image {self.name} is not one of {', '.join(_FORMATS)}. Replace it.") from None
        except Exception as cause:  # Pillow's decoders raise many types.
            raise DataError(f"cannot decode the image {self.name}: {describe(cause)}. Replace it.") from cause


def as_shown(image: Image.Image, name: str) -> Image.Image:
    """An image that is in memory, as `LazyImage.decode` would give it."""
    return LazyImage(name, "", lambda: image).decode()


def as_png(image: Image.Image, name: str) -> bytes:
    file = io.BytesIO()
    as_shown(image, name).save(file, "PNG", compress_level=3)
    return file.getvalue()


def _open(content: bytes) -> Image.Image:
    return Image.open(io.BytesIO(content), formats=_FORMATS)


def _turn_of(image: Image.Image) -> Image.Transpose | None:
    file = getattr(image, "fp", None)
    tag_may_follow = image.format == "PNG" and isinstance(file, io.BytesIO) and b"eXIf" in file.getvalue()
    if tag_may_follow or image.format == "TIFF":  # Pillow turns a TIFF as it loads it, and drops the tag.
        image.load()
    # A PNG's own getexif() would always decode every pixel.
    return _TURNS.get(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))


def _turned(image: Image.Image, turn: Image.Transpose | None) -> Image.Image:
    return image.copy() if turn is None else image.transpose(turn)


def _rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit values at 255, which leaves a white picture.
        image = image.convert("I").point(lambda value: value / 257)
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    image.info = {}
    return image
