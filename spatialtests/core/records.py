"""What passes between a run and a model: a request, and its reply."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Image

from spatialtests.core.drawings import Drawing


@dataclass(frozen=True)
class Clip:
    """The frames that were taken from a video, which are all of one size."""

    frames: Sequence[Image]
    times: Sequence[float]
    """When each was taken, in seconds from the video's start."""
    fps: float
    duration: float
    """The frame rate and the length in seconds of the whole video."""

    @property
    def frame_numbers(self) -> list[int]:
        """The numbers that give the frames' true times at `fps`, even if the video's rate varies."""
        return [round(time * self.fps) for time in self.times]

    @property
    def total_frames(self) -> int:
        return max(round(self.duration * self.fps), self.frame_numbers[-1] + 1)


@dataclass(frozen=True)
class Request:
    """All that a model is shown. The images are upright, 8-bit RGB."""

    prompt: str
    images: Sequence[Image]
    """With a video, its frames are among them."""
    max_new_tokens: int
    depths: Sequence[NDArray[np.float32]] = ()
    """With depth input, for each photo an array of its height and width, in which larger is farther."""
    depth_unit: str | None = None
    thinking_budget: int = 0
    """The part of `max_new_tokens` that is meant for reasoning."""
    jpeg_files: Sequence[Callable[[], bytes | None]] = field(default=(), compare=False, repr=False)
    """For each image, a way to get the JPEG that it was decoded from. Only a served model has them."""
    interleaved: Sequence[str | Image | Clip] = ()
    """The `parts`, unless they are just the images and then the prompt."""

    @property
    def parts(self) -> Sequence[str | Image | Clip]:
        """The text, images and clips, in the order in which they are to be shown."""
        return self.interleaved or (*self.images, self.prompt)

    @property
    def flat_parts(self) -> list[str | Image]:
        """The parts for a model that takes no video: each clip gives way to its frames."""
        return [one for part in self.parts for one in (part.frames if isinstance(part, Clip) else [part])]

    @property
    def clips(self) -> list[Clip]:
        return [part for part in self.interleaved if isinstance(part, Clip)]

    @property
    def depth(self) -> NDArray[np.float32] | None:
        """The first photo's depth."""
        return self.depths[0] if self.depths else None


@dataclass(frozen=True, slots=True)
class Receipt:
    """What a back end can tell about how a reply came about."""

    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    """Reasoning included."""
    fingerprint: str | None = None
    """A server's name for its own set-up."""
    adaptations: tuple[str, ...] = ()
    """What was changed in the request because the server refused it."""
    plain_because: str | None = None
    """Why a checkpoint could not take the fast path."""
    answered_by: str | None = None
    """The name that a server gave for the model that replied."""
    as_video: bool | None = None
    """True if the model got the request's clips as video, with their times. Otherwise it got their frames as images."""
    is_second_try: bool | None = None
    """True if it replaces a reply that lacked room to think. The run sets this, and does not cache it."""


@dataclass(frozen=True, slots=True)
class Reply:
    """What a model said or drew, and whether it hit the token cap or declined."""

    text: str
    truncated: bool = False
    refused: bool = False
    input_size: tuple[int, int] | None = None
    """The first image's width and height as the model saw it. The `resized` frame needs it."""
    receipt: Receipt | None = field(default=None, compare=False)
    picture: Drawing | None = None


@dataclass(frozen=True)
class NoReply:
    """Stands where a reply should be when the run broke. It is never scored and never cached."""

    reason: str
    fatal: bool = False
    """No other request would fare better, so none is sent."""
