"""Videos that are known by their content, and how many of their frames a model is shown."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from hashlib import sha256
from pathlib import Path
from typing import Protocol

from spatialtests.core.errors import VideoError
from spatialtests.core.files import MEGABYTE
from spatialtests.core.frames import Timing, check_pixels, chosen
from spatialtests.core.hashing import digest_of
from spatialtests.core.images import LazyImage
from spatialtests.core.options import DEFAULT_FRAMES
from spatialtests.core.video_files import VideoFile

MAX_MEGABYTES = 1024

FRAME_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".avif", ".bmp", ".gif", ".tif", ".tiff", ".ppm")


class FrameSource(Protocol):
    """Where a clip's frames come from."""

    def frames(self, count: int) -> tuple[LazyImage, ...]:
        """The chosen frames. Nothing is decoded."""

    def timing(self, count: int) -> Timing: ...

    def check(self, count: int) -> None:
        """Raise a VideoError if it cannot give that many frames."""


@dataclass(frozen=True)
class LazyClip:
    """A video that is not in memory, and how many of its frames a model is shown."""

    name: str
    """Where it comes from, for messages."""
    digest: str
    """Of the whole video, whatever frames are taken."""
    source: FrameSource = field(compare=False)
    count: int = DEFAULT_FRAMES
    changes: tuple[Callable[[LazyImage], LazyImage], ...] = ()
    """What is done to each frame."""

    @classmethod
    def from_file(cls, path: Path | str) -> "LazyClip":
        path = Path(path)
        try:
            if not path.is_file():  # Reading a pipe would never end.
                raise VideoError(f"the video {path} is missing, or not a plain file. Correct the path.")
            status = path.stat()
            check_size(str(path), status.st_size)
            return _clip_in(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        except OSError as cause:
            raise VideoError(f"cannot read the video {path}: {cause.strerror}") from cause

    @classmethod
    def from_content(cls, name: str, content: bytes, fetch: Callable[[], bytes]) -> "LazyClip":
        """A video whose file `content` is at hand now, and is let go until `fetch` reads it again."""
        check_size(name, len(content))
        digest = sha256(content).hexdigest()
        return cls(name, digest, VideoFile.of(name, digest, content, fetch))

    @classmethod
    def from_frames(cls, frames: Sequence[LazyImage], *, fps: float = 1, name: str = "made in Python") -> "LazyClip":
        """A video of these images. If they are fewer than a run asks for, all are shown."""
        if not frames or not 0 < fps < 10_000:
            raise VideoError(f"the video {name} needs at least one frame, and an fps above 0.")
        return cls(name, digest_of([frame.digest for frame in frames], float(fps)), _Images(name, tuple(frames), fps))

    @classmethod
    def from_folder(cls, folder: Path | str, *, fps: float = 1) -> "LazyClip":
        """A video of the images in a folder, in the order of the numbers in their names."""
        try:
            paths = [path for path in Path(folder).iterdir() if path.suffix.lower() in FRAME_SUFFIXES]
        except OSError as cause:
            raise VideoError(f"cannot read the folder of frames {folder}: {cause.strerror}") from cause
        paths = sorted((path for path in paths if not path.name.startswith(".")), key=_in_natural_order)
        return cls.from_frames(list(map(LazyImage.from_file, paths)), fps=fps, name=str(folder))

    @cached_property
    def frames(self) -> tuple[LazyImage, ...]:
        frames = self.source.frames(self.count)
        for change in self.changes:
            frames = tuple(map(change, frames))
        return frames

    def timing(self) -> Timing:
        return self.source.timing(self.count)

    def sampled(self, count: int) -> "LazyClip":
        """The same video with that many frames, or a VideoError if it cannot give them."""
        self.source.check(count)
        return self if count == self.count else replace(self, count=count)

    def map_frames(self, change: Callable[[LazyImage], LazyImage]) -> "LazyClip":
        return replace(self, changes=(*self.changes, change))


@dataclass(frozen=True)
class _Images:
    """Frames that are images of their own."""

    name: str
    images: tuple[LazyImage, ...]
    fps: float

    def frames(self, count: int) -> tuple[LazyImage, ...]:
        return tuple(self.images[number] for number in self._chosen(count))

    def timing(self, count: int) -> Timing:
        times = tuple(number / self.fps for number in self._chosen(count))
        return Timing(times, self.fps, len(self.images) / self.fps)

    def check(self, count: int) -> None:
        first, *others = frames = self.frames(count)
        if unlike := next((frame for frame in others if frame.size != first.size), None):
            raise VideoError(f"the frames {first.name} and {unlike.name} of one video differ in size. Resize them.")
        check_pixels(self.name, first, len(frames))

    def _chosen(self, count: int) -> list[int]:
        return chosen(len(self.images), min(count, len(self.images)))


def check_size(name: str, size: int) -> None:
    if size > MAX_MEGABYTES * MEGABYTE:
        raise VideoError(f"the video {name} is larger than the limit of {MAX_MEGABYTES} MB. Shorten or shrink it.")


@lru_cache(maxsize=4096)
def _clip_in(path: Path, *stamp: int) -> LazyClip:
    """Many rows and subsets name one file, which is read once while its `stamp` stays the same."""
    return LazyClip.from_content(str(path), path.read_bytes(), path.read_bytes)


def _in_natural_order(path: Path) -> list[str | int]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"([0-9]+)", path.name))]
