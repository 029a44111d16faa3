"""Decodes the images and videos of a benchmark's samples, to find those that a run would fail on."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from spatialtests.answers.sample import Medium, Sample
from spatialtests.core.clips import LazyClip
from spatialtests.core.errors import DataError
from spatialtests.core.images import LazyImage

_IMAGES_LISTED = 20


class MediaDecoder:
    """Decodes each video once, however many questions and subsets show it."""

    def __init__(self) -> None:
        self._sound: set[tuple[str, int]] = set()
        self._faults: dict[tuple[str, str, int], str] = {}

    def faults_in(self, samples: Sequence[Sample], frames: int) -> Iterator[str]:
        """Lines that name the first images that cannot be used, and all such videos."""
        named = {
            (clip.name, clip.digest): clip for sample in samples for asked in sample.questions for clip in asked.clips
        }
        clips = [self._fault_in(clip, frames) for clip in named.values()]
        images = [_fault_of(medium.decode) for medium in media_of(samples) if isinstance(medium, LazyImage)]
        images += [_fault_of(sample.depth.load) for sample in samples if sample.depth]
        for noun, found, most in (("image", images, _IMAGES_LISTED), ("video", clips, None)):
            if faults := [fault for fault in found if fault]:
                yield f"{len(faults)} {noun}{'s' * (len(faults) > 1)} cannot be used:"
                yield from faults[:most]

    def _fault_in(self, clip: LazyClip, frames: int) -> str | None:
        """A sound video is known by its content, and a broken one by its name, so that each copy of it is named."""
        content, copy = (clip.digest, frames), (clip.name, clip.digest, frames)
        if content not in self._sound and copy not in self._faults:
            if fault := _fault_of(partial(_decode, clip, frames)):
                self._faults[copy] = fault
            else:
                self._sound.add(content)
        return self._faults.get(copy)


def media_of(samples: Sequence[Sample]) -> list[Medium]:
    """Each of their images and videos, once."""
    return list({one.digest: one for sample in samples for asked in sample.questions for one in asked.media}.values())


def described(medium: Medium) -> str:
    if isinstance(medium, LazyImage):
        return f"image: {medium.name} ({medium.size.width} x {medium.size.height})"
    (width, height), seconds = medium.frames[0].size, medium.timing().duration
    return f"video: {medium.name} ({len(medium.frames)} frames of {width} x {height}), {seconds:g} s long"


def _decode(clip: LazyClip, frames: int) -> None:
    for frame in clip.sampled(frames).frames:
        frame.decode()


def _fault_of(decode: Callable[[], object]) -> str | None:
    try:
        decode()
    except DataError as error:
        return str(error)
    return None
