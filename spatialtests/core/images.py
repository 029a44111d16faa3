"""Images that are known by their content and decoded only when a model needs them."""

import io
import struct
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from PIL import ExifTags, Image, UnidentifiedImageError

from spatialtests.core.errors import DataError, VideoError, describe
from spatialtests.core.files import MEGABYTE
from spatialtests.core.geometry import Size
from spatialtests.core.hashing import digest_of, digest_of_file
from spatialtests.core.sharing import shared

MAX_PIXELS = 80_000_000

MAX_MEGABYTES = 512

_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM", "AVIF")

_DARK = 64

_FULL_16_BITS = 2**16 - 1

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


class _RefusedError(DataError):
    """An image that can be decoded, and cannot be used."""


class ImageHeader(NamedTuple):
    """What is known of an image without decoding it: its size when upright, and the turn that makes it so."""

    size: Size
    turn: Image.Transpose | None = None


@dataclass(frozen=True, slots=True)
class _File:
    """Reads a file. It is smaller than a Path, and every sample has one."""

    path: str

    def __call__(self) -> bytes:
        return Path(self.path).read_bytes()


@dataclass(frozen=True, slots=True)
class _Held:
    """Returns what it holds. Unlike a lambda, it can be sent to another process."""

    content: bytes | Image.Image = field(repr=False)

    def __call__(self) -> bytes | Image.Image:
        return self.content


@dataclass(frozen=True, slots=True)
class LazyImage:
    """An image that is not in memory."""

    origin: object
    """Where it comes from: text, or anything that prints as such."""
    digest: str
    source: Callable[[], bytes | Image.Image]
    """Returns its pixels, or the content of its file, whose SHA-256 is then the `digest`."""
    known_header: ImageHeader | None = field(default=None, compare=False)
    """Spares opening it again for its size."""

    @classmethod
    def from_file(cls, path: Path | str) -> "LazyImage":
        path = Path(path)
        try:
            if path.stat().st_size > MAX_MEGABYTES * MEGABYTE:
                raise DataError(f"the image {path} is larger than the limit of {MAX_MEGABYTES} MB. Shrink it.")
            if not path.is_file():  # Reading a pipe would never end.
                raise DataError(f"the image {path} is not a plain file. Replace it.")
            digest = digest_of_file(path)
        except OSError as cause:
            raise DataError(f"cannot read the image {path}: {cause.strerror}") from cause
        return cls(str(path), digest, _File(str(path)))

    @classmethod
    def from_image(cls, image: Image.Image, name: str = "made in Python") -> "LazyImage":
        """An image with these pixels as they are now. They stay in memory, compressed."""
        content = as_png(image, name)
        return cls.from_content(name, content, lambda: content)

    @classmethod
    def from_content(cls, origin: object, content: bytes, fetch: Callable[[], bytes]) -> "LazyImage":
        """An image whose file `content` is at hand now, and is let go until `fetch` reads it again."""
        try:
            header = cls(origin, "", lambda: _open(content))._header
        except DataError:
            header = None  # An error only if it is needed.
        return cls(origin, sha256(content).hexdigest(), fetch, header)

    @property
    def name(self) -> str:
        """For messages."""
        return str(self.origin)

    def open(self) -> Image.Image:
        """The image as it is stored."""
        stored = self._stored()
        return stored if isinstance(stored, Image.Image) else _open(stored)

    def packed(self) -> "LazyImage":
        """The same image with its file in memory, or its pixels if it has no file, for another process to decode."""
        with self._as_data_errors():
            return LazyImage(self.name, self.digest, _Held(self._stored()))

    @property
    def size(self) -> Size:
        return self._header.size

    def decode(self) -> Image.Image:
        """The pixels: upright, 8-bit RGB, without metadata."""
        pixels, turn = self._decode_unturned()  # The decoder's copy is gone by now, so there are never three.
        return pixels if turn is None else pixels.transpose(turn)

    def _decode_unturned(self) -> tuple[Image.Image, Image.Transpose | None]:
        with self._opened() as image:
            # Pillow keeps only the upper half of a colour image's 16 bits.
            loses_bits = image.mode in ("RGB", "RGBA") and ";16" in str(getattr(image, "tile", ""))
            turn = _turn_of(image)
            pixels = rgb(image)
            if loses_bits and image.format != "BMP" and max(pixels.tobytes()) < _DARK:
                raise _RefusedError(f"the image {self.name} uses few of its 16 bits, and would be dark. Save it in 8.")
            return pixels, turn

    def mirrored(self) -> "LazyImage":
        """The upright image with left and right swapped."""

        def flip() -> Image.Image:
            return self.decode().transpose(Image.Transpose.FLIP_LEFT_RIGHT)

        return LazyImage(f"{self.name}, mirrored", digest_of("mirrored", self.digest), flip, ImageHeader(self.size))

    def jpeg_file(self) -> bytes | None:
        """Its file's content, if that is a JPEG."""
        with self._opened() as image:
            file = getattr(image, "fp", None)
            return file.getvalue() if image.format in ("JPEG", "MPO") and isinstance(file, io.BytesIO) else None

    def decode_as_layer_of(self, photo: "LazyImage") -> Image.Image:
        """A mask or depth map in its own mode and size, the same way up as the upright photo."""
        with self._opened() as image:
            layer = _turned(image, _turn_of(image))
        # A layer that was made from the photo's stored pixels lacks its EXIF turn. Only its shape can show that.
        size, turn = photo._header
        crosswise = (layer.width - layer.height) * (size.width - size.height) < 0
        return _turned(layer, turn) if crosswise and turn in _SIDEWAYS else layer

    @property
    def _header(self) -> ImageHeader:
        if self.known_header:
            return self.known_header
        with self._opened() as image:
            turn = _turn_of(image)
            size = Size(image.height, image.width) if turn in _SIDEWAYS else Size(*image.size)
        header = shared(ImageHeader(size, turn))
        object.__setattr__(self, "known_header", header)
        return header

    def _stored(self) -> bytes | Image.Image:
        stored = self.source()
        # The reply is cached under the digest, so it must be a reply to these very bytes.
        if not isinstance(stored, Image.Image) and sha256(stored).hexdigest() != self.digest:
            raise DataError("it changed during the run")
        return stored

    @contextmanager
    def _opened(self) -> Iterator[Image.Image]:
        with self._as_data_errors():
            image = self.open()
            _check(image, self.name)
            yield image

    @contextmanager
    def _as_data_errors(self) -> Iterator[None]:
        try:
            yield
        except (_RefusedError, VideoError):
            raise
        except Image.DecompressionBombError:
            raise _too_large(self.name) from None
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
    with warnings.catch_warnings(action="ignore"):  # On its size, for which we have a limit, or on its EXIF block.
        return Image.open(io.BytesIO(content), formats=_FORMATS)


def _turn_of(image: Image.Image) -> Image.Transpose | None:
    file = getattr(image, "fp", None)
    tag_may_follow = image.format == "PNG" and isinstance(file, io.BytesIO) and b"eXIf" in file.getvalue()
    if tag_may_follow or image.format == "TIFF":  # Pillow turns a TIFF as it loads it, and drops the tag.
        image.load()
    # A PNG's own getexif() would always decode every pixel.
    try:
        with warnings.catch_warnings(action="ignore"):
            return _TURNS.get(Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError, struct.error):  # Viewers show such a file as it is stored.
        return None


def _turned(image: Image.Image, turn: Image.Transpose | None) -> Image.Image:
    return image.copy() if turn is None else image.transpose(turn)


def _check(image: Image.Image, name: str) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise _too_large(name)
    # A phone's JPEG may hold further pictures, such as its depth, and is no animation.
    if image.format != "MPO" and getattr(image, "is_animated", False):
        raise _RefusedError(f"the image {name} has several frames or pages. Save the one that you mean on its own.")


def _too_large(name: str) -> DataError:
    return _RefusedError(f"the image {name} is larger than the limit of {MAX_PIXELS:,} pixels. Shrink it.")


def rgb(image: Image.Image) -> Image.Image:
    """The image as 8-bit RGB without metadata. What is transparent becomes white."""
    if image.mode == "F" or image.mode.startswith("I"):
        image = _in_8_bits(image)
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    image.info = {}
    return image


def _in_8_bits(image: Image.Image) -> Image.Image:
    """Stretch the levels over 8 bits, unless they fill 16: a sensor's 12 would be black, and floats have no range."""
    import numpy as np

    levels = np.asarray(image, dtype=np.float64)
    finite = levels[np.isfinite(levels)]
    low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
    if image.mode != "F" and low >= 0 and (_FULL_16_BITS / 2 < high <= _FULL_16_BITS or low == high):
        low, high = 0, _FULL_16_BITS
    scaled = (np.nan_to_num(levels, nan=low, posinf=high, neginf=low) - low) * 255 / ((high - low) or 1)
    return Image.fromarray(scaled.clip(0, 255).astype(np.uint8))
