"""Finds the images that a team's rows name or hold."""

import base64
import re
from functools import cache
from pathlib import Path

from spatialtests.benchmarks.custom.cells import is_empty, items_in, text_in
from spatialtests.benchmarks.custom.paths import PathFinder
from spatialtests.core.images import LazyImage

_DATA_URL = re.compile(r"\s*data:[\w/+.-]*;base64,", re.IGNORECASE)

_BASE64 = re.compile(r"\s*(?:(?:iVBORw0KGgo|[/_]9j[/_]|R0lGOD|UklGR)[\w+/-]{20}|[\w+/\s-]{1000})", re.ASCII)
"""It begins as a PNG, JPEG, GIF or WebP file does, or is too long for a path."""

_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")


class ImageFolder:
    """The folder in which the rows' image paths are looked up."""

    def __init__(self, root: Path) -> None:
        self._paths, self._image = PathFinder(root, "image", _SUFFIXES), cache(LazyImage.from_file)

    def images_in(self, cell: object, name: str) -> list[LazyImage]:
        """The images that a cell names or holds. `name` is for those with no file. Raises ValueError or DataError."""
        return [self._image_in(item, name) for item in items_in(cell) if not is_empty(item)]

    def _image_in(self, item: object, name: str) -> LazyImage:
        content = content_of(item)
        if isinstance(content, LazyImage):
            return content
        if isinstance(content, bytes):
            return LazyImage.from_content(name, content, lambda: content)
        return self._image(self._paths.path(text_in(content)))


def content_of(item: object) -> object:
    """A file's content where an item holds that, or else its path."""
    content = item.get("bytes") or item.get("path") or item.get("url") if isinstance(item, dict) else item
    return _from_base64(content) if isinstance(content, str) and is_inline(content) else content


def is_inline(text: str) -> bool:
    """Whether a cell holds a file itself, as a data: URL or as bare base64."""
    return bool(_DATA_URL.match(text) or _BASE64.match(text))


def _from_base64(text: str) -> bytes:
    encoded = "".join(_DATA_URL.sub("", text, count=1).split()).rstrip("=")
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), altchars="-_", validate=True)
    except ValueError:
        raise ValueError("its base64 is damaged. A spreadsheet cuts a cell off at 32,767 characters") from None
