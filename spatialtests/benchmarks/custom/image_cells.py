"""Finds the images that a team's rows name or hold. A path may leave their folder only through a link in it."""

import base64
import os
import re
import unicodedata
from functools import cache
from pathlib import Path

from spatialtests.benchmarks.custom.cells import is_empty, items_in, text_in
from spatialtests.core.errors import DataError
from spatialtests.core.images import LazyImage
from spatialtests.core.printable import shortened

_ON_ANOTHER_MACHINE = re.compile(r"[A-Za-z]:/|//")

_DATA_URL = re.compile(r"\s*data:[\w/+.-]*;base64,", re.IGNORECASE)

_BASE64 = re.compile(r"\s*(?:(?:iVBORw0KGgo|[/_]9j[/_]|R0lGOD|UklGR)[\w+/-]{20}|[\w+/\s-]{1000})", re.ASCII)
"""It begins as a PNG, JPEG, GIF or WebP file does, or is too long for a path."""

_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")

_MOVE_THE_ROOT = "Set images to a folder that holds it, and write the paths from there"


class ImageFolder:
    """The folder in which the rows' image paths are looked up."""

    def __init__(self, root: Path) -> None:
        self._root = Path(os.path.normpath(root.absolute()))
        self._listing, self._image = cache(_names_in), cache(LazyImage.from_file)
        self._root_there: list[str] | None = None

    def images_in(self, cell: object, name: str) -> list[LazyImage]:
        """The images that a cell names or holds. `name` is for those with no file. Raises ValueError or DataError."""
        return [self._image_in(item, name) for item in items_in(cell) if not is_empty(item)]

    def _image_in(self, item: object, name: str) -> LazyImage:
        content = item.get("bytes") or item.get("path") or item.get("url") if isinstance(item, dict) else item
        if isinstance(content, LazyImage):
            return content
        if isinstance(content, str) and is_inline(content):
            content = _from_base64(content)
        if isinstance(content, bytes):
            return LazyImage.from_content(name, content, lambda: content)
        return self._image(self._path(text_in(content)))

    def _path(self, written: str) -> Path:
        text, shown = written.strip('"').replace("\\", "/"), shortened(written, 120)
        if re.match(r"[a-z]{2,}://|data:", text, re.IGNORECASE) or "\0" in text:
            raise ValueError(f"{shown} is no file. Save the image, and give its path")
        if _ON_ANOTHER_MACHINE.match(text):
            text = "/".join(self._from_the_root(os.path.normpath(text).split("/"), shown))
        path = Path(os.path.normpath(self._root / text))
        if not path.is_relative_to(self._root):
            raise DataError(f"{shown} leads out of {self._root}. {_MOVE_THE_ROOT}")
        parts = list(path.relative_to(self._root).parts)
        found = self._find(parts) or self._with_a_suffix(parts)
        if found is None:
            raise DataError(f"there is no image {shown} in {self._root}. Correct the path, or set images to its folder")
        return found

    def _with_a_suffix(self, parts: list[str]) -> Path | None:
        """The file with that path and an image's suffix. GQA names an image by its id alone."""
        found = list(filter(None, (self._find([*parts[:-1], parts[-1] + end]) for end in _SUFFIXES if parts)))
        if len(found) > 1:
            raise ValueError(f"{parts[-1]} may be {found[0].name} or {found[1].name}. Write its suffix too")
        return found[0] if found else None

    def _from_the_root(self, parts: list[str], shown: str) -> list[str]:
        """Another machine's path, from the root. The first shows where the root lay, and all others must agree."""
        if self._root_there is None:
            starts = (start for start in range(1, len(parts)) if ".." not in parts and self._find(parts[start:]))
            start = next(starts, None)
            if start is None:
                raise DataError(f"no end of the path {shown} is a file in {self._root}. {_MOVE_THE_ROOT}")
            self._root_there = [part.lower() for part in parts[:start]]
        if [part.lower() for part in parts[: len(self._root_there)]] != self._root_there:
            raise DataError(f"{shown} is not in {'/'.join(self._root_there)}, as the others are. {_MOVE_THE_ROOT}")
        return parts[len(self._root_there) :]

    def _find(self, parts: list[str]) -> Path | None:
        """The file at that path in any letter case. Raises if two files would do."""
        path = self._root
        for part in parts:
            alike = self._listing(path).get(_folded(part), [])
            if part not in alike and len(alike) > 1:
                raise ValueError(f"{part} may be {' or '.join(sorted(alike))}. Write it in the file's own letter case")
            if not alike:
                return None
            path /= part if part in alike else alike[0]
        return path if path.is_file() else None


def is_inline(text: str) -> bool:
    """Whether a cell holds an image itself, as a data: URL or as bare base64."""
    return bool(_DATA_URL.match(text) or _BASE64.match(text))


def _from_base64(text: str) -> bytes:
    encoded = "".join(_DATA_URL.sub("", text, count=1).split()).rstrip("=")
    try:
        return base64.b64decode(encoded + "=" * (-len(encoded) % 4), altchars="-_", validate=True)
    except ValueError:
        raise ValueError("its base64 is damaged. A spreadsheet cuts a cell off at 32,767 characters") from None


def _names_in(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    try:
        for path in folder.iterdir():
            names.setdefault(_folded(path.name), []).append(path.name)
    except PermissionError as cause:
        raise DataError(f"cannot list {folder}: {cause.strerror}") from cause
    except OSError:
        return {}
    return names


def _folded(name: str) -> str:
    """A name in one case and Unicode form, since macOS stores an accent apart from its letter."""
    return unicodedata.normalize("NFC", name).casefold()
