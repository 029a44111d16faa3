"""Finds the videos that a team's rows name or hold: files, folders of frames and lists of frames."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from spatialtests.benchmarks.custom.cells import is_empty, items_in, text_in
from spatialtests.benchmarks.custom.image_cells import ImageFolder, content_of
from spatialtests.benchmarks.custom.paths import PathFinder
from spatialtests.core.clips import FRAME_SUFFIXES, LazyClip
from spatialtests.core.errors import DataError
from spatialtests.core.images import LazyImage

VIDEO_SUFFIXES = (".mp4", ".mov", ".mkv", ".webm", ".avi", ".m4v", ".ts")


class VideoFolder:
    """The folder in which the rows' video paths are looked up."""

    def __init__(self, root: Path) -> None:
        self._paths = PathFinder(root, "video", VIDEO_SUFFIXES, takes_folders=True)
        self._frames = ImageFolder(root)
        self._folder = cache(LazyClip.from_folder)
        self._held: dict[object, LazyClip] = {}
        self.faults: dict[str, str] = {}
        """Why a path could not be opened. Many rows name one video, which is tried once."""

    def clips_in(self, cell: object, name: str, fps: float) -> list[LazyClip]:
        """The videos that a cell names or holds. `name` is for those with no file. Raises ValueError or DataError."""
        return [self._clip_in(video, name, fps) for video in videos_listed_in(cell)]

    def path_named(self, cell: object) -> Path | None:
        """The file or folder that a cell names, if there is one."""
        with suppress(ValueError, DataError):
            return self._paths.path(text_in(cell))
        return None

    def _clip_in(self, video: object, name: str, fps: float) -> LazyClip:
        if isinstance(video, list):
            return LazyClip.from_frames(self._frames.images_in(video, name), fps=fps, name=name)
        content = content_of(video)
        if isinstance(content, LazyImage):  # A table's reader takes any cell with bytes for an image.
            return self._held_clip(content.digest, content.name, lambda: _file_of(content))
        if isinstance(content, bytes):
            return self._held_clip(content, name, lambda: content)
        return self._clip_at(text_in(content), fps)

    def _clip_at(self, written: str, fps: float) -> LazyClip:
        if written not in self.faults:
            try:
                path = self._paths.path(written)
                return self._folder(path, fps=fps) if path.is_dir() else LazyClip.from_file(path)
            except DataError as error:
                self.faults[written] = str(error)
        raise DataError(self.faults[written])

    def _held_clip(self, key: object, name: str, fetch: Callable[[], bytes]) -> LazyClip:
        """One clip for all the rows that hold the same file."""
        if key not in self._held:
            self._held[key] = LazyClip.from_content(name, fetch(), fetch)
        return self._held[key]


def videos_listed_in(cell: object) -> list[object]:
    """A cell's videos. A list of several images is the frames of one."""
    items = [item for item in items_in(cell) if not is_empty(item)]
    return [items] if len(items) > 1 and all(map(_is_a_frame, items)) else items


def has_a_video_suffix(cell: object) -> bool:
    return _ends_in(cell, VIDEO_SUFFIXES)


def _is_a_frame(item: object) -> bool:
    if isinstance(item, LazyImage):
        return item.known_header is not None
    path = item.get("path") if isinstance(item, dict) else item
    return _ends_in(path, FRAME_SUFFIXES) or (isinstance(item, str) and item.startswith("data:image/"))


def _ends_in(cell: object, suffixes: tuple[str, ...]) -> bool:
    return isinstance(cell, str) and cell.lower().strip(' "').endswith(suffixes)


def _file_of(cell: LazyImage) -> bytes:
    content = cell.source()
    assert isinstance(content, bytes)
    return content
