"""The one place where a video's frames are chosen."""

from typing import NamedTuple

import numpy as np

from spatialtests.core.errors import VideoError
from spatialtests.core.images import LazyImage

MAX_PIXELS = 600_000_000
"""Of all the frames that are taken from a video. That is 32 frames of 5K, or 256 of full HD."""


class Timing(NamedTuple):
    """When a clip's frames were taken, in seconds, and the frame rate and length of the video that they come from."""

    times: tuple[float, ...]
    fps: float
    duration: float


def chosen(total: int, count: int) -> list[int]:
    """The numbers of `count` frames at even steps, rounded down, with the first and the last among them."""
    return list(map(int, np.linspace(0, total - 1, count, dtype=int)))


def check_pixels(name: str, frame: LazyImage, count: int) -> None:
    width, height = frame.size
    if width * height * count > MAX_PIXELS:
        raise VideoError(
            f"{count} frames of {width} x {height} from the video {name} are more than the limit of {MAX_PIXELS:,} "
            "pixels. Shrink it, or lower --frames."
        )
