"""Decodes the chosen frames of a video file, with PyAV. The file's header is never trusted for what it holds."""

import io
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from hashlib import sha256
from typing import Any

from PIL import Image

from spatialtests.core.errors import VideoError, describe
from spatialtests.core.extras import require
from spatialtests.core.frames import Timing, check_pixels, chosen
from spatialtests.core.geometry import Size
from spatialtests.core.hashing import digest_of
from spatialtests.core.images import ImageHeader, LazyImage

MAX_SECONDS = 2 * 3600

_FORMATS = "mov,matroska,avi,mpegts"
"""FFmpeg's names. It knows others, such as playlists, that would have it open further files or addresses."""

_MISSING_SECONDS = 1
"""How much earlier than its header says a whole file may end."""

_latest = threading.local()
"""The frames that this thread decoded last and has yet to hand out. They are asked for one by one."""


@dataclass(frozen=True)
class VideoFile:
    """A video's file, and what its header says."""

    name: str
    digest: str
    fetch: Callable[[], bytes]
    size: Size
    """Of a frame, when upright."""
    stated_frames: int
    """0 where the header does not say."""
    _frames: dict[int, tuple[LazyImage, ...]] = field(default_factory=dict)
    _timings: dict[int, Timing] = field(default_factory=dict)

    @classmethod
    def of(cls, name: str, digest: str, content: bytes, fetch: Callable[[], bytes]) -> "VideoFile":
        require("video", f"the video {name}")
        with _opened(name, content) as (container, stream):
            if (container.duration or 0) / 1e6 > MAX_SECONDS:
                raise VideoError(f"the video {name} is longer than the limit of {MAX_SECONDS // 3600} hours. Cut it.")
            first = next(container.decode(stream), None)
            if first is None:
                raise _cut_short(name)
            sides = (first.height, first.width) if _quarter_turns(first) % 2 else (first.width, first.height)
            return cls(name, digest, fetch, Size(*sides), stream.frames)

    def frames(self, count: int) -> tuple[LazyImage, ...]:
        if count not in self._frames:
            self._frames[count] = tuple(
                LazyImage(
                    f"{self.name} (frame {place + 1} of {count})",
                    digest_of(self.digest, place, count),
                    partial(self._frame, place, count),
                    ImageHeader(self.size),
                )
                for place in range(count)
            )
        return self._frames[count]

    def timing(self, count: int) -> Timing:
        if count not in self._timings:
            self._index(self._content(), count)
        return self._timings[count]

    def check(self, count: int) -> None:
        if 0 < self.stated_frames < count:
            raise self._too_few(self.stated_frames, count)
        check_pixels(self.name, self.frames(count)[0], count)

    def _frame(self, place: int, count: int) -> Image.Image:
        key = self.digest, count, place
        if key not in getattr(_latest, "frames", {}):
            _latest.frames = {}  # First, so that two clips are never held.
            _latest.frames = {(self.digest, count, at): frame for at, frame in enumerate(self._decode(count))}
        frame: Image.Image = _latest.frames.pop(key)
        return frame

    def _decode(self, count: int) -> list[Image.Image]:
        content = self._content()
        total = self._index(content, count)
        wanted, frames, number = set(chosen(total, count)), [], -1
        with _opened(self.name, content) as (container, stream):
            stream.thread_type = "AUTO"
            for number, frame in enumerate(container.decode(stream)):
                if frame.is_corrupt:
                    raise VideoError(f"the video {self.name} is damaged at frame {number + 1}. Replace it.")
                if number in wanted:
                    frames.append(frame.to_image().rotate(90 * _quarter_turns(frame), expand=True))
        if number + 1 != total:
            raise VideoError(f"only {number + 1} of the {total} frames of the video {self.name} decode. Replace it.")
        if any(frame.size != self.size for frame in frames):
            raise VideoError(f"the frames of the video {self.name} change in size. Save it in one.")
        return frames

    def _index(self, content: bytes, count: int) -> int:
        """Note the times of the chosen frames, and return how many the file has. Nothing is decoded."""
        times, stored, end = [], 0, 0.0
        with _opened(self.name, content) as (container, stream):
            for packet in (packet for packet in container.demux() if packet.size):
                if packet.is_corrupt:
                    raise _cut_short(self.name)
                time = float((packet.pts if packet.pts is not None else packet.dts or 0) * packet.time_base)
                end = max(end, time + float((packet.duration or 0) * packet.time_base))
                if packet.stream.index == stream.index:
                    stored += 1
                    times += [] if packet.is_discard else [time]  # A phone trims a video by marking what to skip.
            ends_early = end < (container.duration or 0) / 1e6 - _MISSING_SECONDS
            if not times or (ends_early and not 0 < self.stated_frames <= stored):
                raise _cut_short(self.name)
            stated_rate = float(stream.average_rate or 1)
        if len(times) < count:
            raise self._too_few(len(times), count)
        times.sort()
        span = times[-1] - times[0]
        fps = round((len(times) - 1) / span if span else stated_rate, 2)
        own = tuple(round(times[number] - times[0], 6) for number in chosen(len(times), count))
        self._timings[count] = Timing(own, fps, round(span + 1 / fps, 3))
        return len(times)

    def _content(self) -> bytes:
        try:
            content = self.fetch()
        except OSError as cause:
            raise VideoError(f"cannot read the video {self.name}: {cause.strerror}") from cause
        if sha256(content).hexdigest() != self.digest:  # The reply is cached under the digest.
            raise VideoError(f"the video {self.name} changed during the run.")
        return content

    def _too_few(self, total: int, count: int) -> VideoError:
        return VideoError(
            f"the video {self.name} has only {total} frames, and {count} are asked for. Replace it, or pass "
            f"--frames={total} or fewer."
        )


@contextmanager
def _opened(name: str, content: bytes) -> Iterator[tuple[Any, Any]]:
    """A file's container and its video stream."""
    import av

    try:
        with av.open(io.BytesIO(content), "r", container_options={"format_whitelist": _FORMATS}) as container:
            stream = container.streams.best("video")
            if stream is None:
                raise VideoError(f"the video {name} has no picture. Replace it.")
            yield container, stream
    except (av.FFmpegError, OSError, ValueError) as cause:
        problem = getattr(cause, "strerror", None) or describe(cause)
        raise VideoError(
            f"cannot decode the video {name}: {problem}. Give a whole MP4, MOV, MKV, WebM or AVI."
        ) from cause


def _quarter_turns(frame: Any) -> int:
    """How often a frame must be turned to the left to be upright. Phones store a portrait video on its side."""
    return int(round(frame.rotation / 90) % 4)


def _cut_short(name: str) -> VideoError:
    return VideoError(f"the video {name} ends before its header says, so it was cut short. Fetch it again.")
