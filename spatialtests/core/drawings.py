"""The pictures that models reply with, as files that are named by their content."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path

from PIL import Image

from spatialtests.core.errors import DataError
from spatialtests.core.files import MEGABYTE, replacing
from spatialtests.core.hashing import digest_of_file
from spatialtests.core.images import LazyImage, as_png

MAX_MEGABYTES = 64

FOLDER = "pictures"
"""The pictures' folder, in the reply cache and in a report."""

_OUR_NAME = re.compile(r"[0-9a-f]{64}\.(?:png|jpeg|webp|bmp|gif|tiff|ppm|mpo)")


@dataclass(frozen=True)
class Drawing:
    """A picture that a model replied with, in memory or in a file."""

    name: str
    """Its SHA-256, with its format's suffix."""
    held: bytes | Path = field(compare=False, repr=False)

    @classmethod
    def of(cls, image: Image.Image) -> "Drawing":
        content = as_png(image, "that the model returned")
        return cls(f"{sha256(content).hexdigest()}.png", content)

    @classmethod
    def from_content(cls, content: bytes, origin: str) -> "Drawing":
        """A picture from a file's bytes. Raises unless all of it decodes, so that no broken file is ever cached."""
        _check_size(len(content), origin)
        image = LazyImage(origin, sha256(content).hexdigest(), lambda: content)
        image.decode()
        return cls(f"{image.digest}.{str(image.open().format).lower()}", content)

    @classmethod
    def from_file(cls, path: Path) -> "Drawing":
        try:
            _check_size(path.stat().st_size, str(path))
            return replace(cls.from_content(path.read_bytes(), str(path)), held=path.absolute())
        except (OSError, ValueError) as cause:
            raise DataError(f"cannot read the picture {path}: {getattr(cause, 'strerror', cause)}.") from cause

    @classmethod
    def kept_in(cls, folder: Path, name: str) -> "Drawing | None":
        """The picture of that name in the folder, or None if it is absent or damaged."""
        with suppress(OSError):
            if _OUR_NAME.fullmatch(name) and digest_of_file(folder / name) == name.partition(".")[0]:
                return cls(name, folder.absolute() / name)
        return None

    @property
    def image(self) -> LazyImage:
        origin = str(self.held) if isinstance(self.held, Path) else self.name
        return LazyImage(origin, self.name.partition(".")[0], self.content)

    def keep_in(self, folder: Path) -> "Drawing":
        """Copy the picture into the folder, and return the copy. Raises OSError."""
        if not self.kept_in(folder, self.name):
            with replacing(folder / self.name) as draft:
                draft.write_bytes(self.content())
        return Drawing(self.name, folder.absolute() / self.name)

    def content(self) -> bytes:
        return self.held.read_bytes() if isinstance(self.held, Path) else self.held

    def __str__(self) -> str:
        return f"[picture {self.name[:12]}]"


def remove_all_but(names: Collection[str], folder: Path) -> None:
    """Delete the folder's other pictures. Files with other names than ours are the user's, and stay."""
    with suppress(OSError):
        for path in list(folder.iterdir()):
            if _OUR_NAME.fullmatch(path.name) and path.name not in names:
                path.unlink()
        folder.rmdir()  # Only if that left it empty.


def _check_size(size: int, origin: str) -> None:
    if size > MAX_MEGABYTES * MEGABYTE:
        raise DataError(f"the picture {origin} is larger than the limit of {MAX_MEGABYTES} MB.")
