"""Images that are known by their content and decoded only when a model needs them."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from spatialtests.errors import DataError, describe
from spatialtests.hashing import digest_of_file

MAX_PIXELS = 80_000_000
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "GIF", "TIFF", "PPM")


@dataclass(frozen=True)
class LazyImage:
    """An image that is not in memory."""

    name: str
    """Where it comes from, for messages."""
    digest: str
    open: Callable[[], Image.Image]

    @classmethod
    def from_file(cls, path: Path) -> "LazyImage":
        try:
            digest = digest_of_file(path)
        except OSError as cause:
            raise DataError(f"cannot read the image {path}: {cause.strerror}") from cause
        return cls.from_encoded(str(path), digest, path.read_bytes)

    @classmethod
    def from_encoded(cls, name: str, digest: str, fetch: Callable[[], bytes]) -> "LazyImage":
        """An image whose file content `fetch` returns, and whose SHA-256 is `digest`."""

        def open_unchanged() -> Image.Image:
            content = fetch()
            # The reply is cached under the digest, so it must be a reply to these very bytes.
            if sha256(content).hexdigest() != digest:
                raise DataError("it changed during the run")
            return Image.open(io.BytesIO(content), formats=_FORMATS)

        return cls(name, digest, open_unchanged)

    def decode(self) -> Image.Image:
        """The pixels: upright, 8-bit RGB, without metadata."""
        try:
            image = self.open()
            if image.width * image.height > MAX_PIXELS:
                raise DataError(f"it has more than {MAX_PIXELS:,} pixels")
            return _upright_rgb(image)
        except UnidentifiedImageError:
            raise DataError(f"the image {self.name} is not one of {', '.join(_FORMATS)}. Replace it.") from None
        except Exception as cause:  # Pillow's decoders raise many types.
            raise DataError(f"cannot decode the image {self.name}: {describe(cause)}. Replace it.") from cause


def _upright_rgb(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image) or image
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit values at 255, which leaves a white picture.
        image = image.convert("I").point(lambda value: value / 257)
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    image.info = {}
    return image
