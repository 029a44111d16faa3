"""Finds the files that a team's rows name. A path may leave their folder only through a link in it."""

import os
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from spatialtests.core.errors import DataError
from spatialtests.core.printable import shortened

_ON_ANOTHER_MACHINE = re.compile(r"[A-Za-z]:/|//")


class PathFinder:
    """Looks up paths in one folder. The `noun` is image or video, and a path may lack one of the `suffixes`."""

    def __init__(self, root: Path, noun: str, suffixes: Sequence[str], *, takes_folders: bool = False) -> None:
        self._root = Path(os.path.normpath(root.absolute()))
        self._noun, self._suffixes, self._takes_folders = noun, suffixes, takes_folders
        self._fix = f"Set {noun}s to a folder that holds it, and write the paths from there"
        self._listing = cache(_names_in)
        self._root_there: list[str] | None = None

    def path(self, written: str) -> Path:
        """The path that a cell means. Raises ValueError or DataError."""
        text, shown = written.strip('"').replace("\\", "/"), shortened(written, 120)
        if re.match(r"[a-z]{2,}://|data:", text, re.IGNORECASE) or "\0" in text:
            raise ValueError(f"{shown} is no file. Save the {self._noun}, and give its path")
        if _ON_ANOTHER_MACHINE.match(text):
            text = "/".join(self._from_the_root(os.path.normpath(text).split("/"), shown))
        path = Path(os.path.normpath(self._root / text))
        if not path.is_relative_to(self._root):
            raise DataError(f"{shown} leads out of {self._root}. {self._fix}")
        parts = list(path.relative_to(self._root).parts)
        found = self._find(parts) or self._with_a_suffix(parts)
        if found is None:
            fix = f"Correct the path, or set {self._noun}s to its folder"
            raise DataError(f"there is no {self._noun} {shown} in {self._root}. {fix}")
        return found

    def _with_a_suffix(self, parts: list[str]) -> Path | None:
        """The file with that path and one of the suffixes. GQA names an image by its id alone."""
        found = list(filter(None, (self._find([*parts[:-1], parts[-1] + end]) for end in self._suffixes if parts)))
        if len(found) > 1:
            raise ValueError(f"{parts[-1]} may be {found[0].name} or {found[1].name}. Write its suffix too")
        return found[0] if found else None

    def _from_the_root(self, parts: list[str], shown: str) -> list[str]:
        """Another machine's path, from the root. The first shows where the root lay, and all others must agree."""
        if self._root_there is None:
            starts = (start for start in range(1, len(parts)) if ".." not in parts and self._find(parts[start:]))
            start = next(starts, None)
            if start is None:
                raise DataError(f"no end of the path {shown} is a file in {self._root}. {self._fix}")
            self._root_there = [part.lower() for part in parts[:start]]
        if [part.lower() for part in parts[: len(self._root_there)]] != self._root_there:
            raise DataError(f"{shown} is not in {'/'.join(self._root_there)}, as the others are. {self._fix}")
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
        return path if path.is_file() or (self._takes_folders and parts and path.is_dir()) else None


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
