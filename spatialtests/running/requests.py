"""Turns a unit's jobs into requests, decoding each image once and holding it only while a job needs it."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from PIL.Image import Image

from spatialtests.answers.sample import Question
from spatialtests.core.clips import LazyClip
from spatialtests.core.depth_maps import Depths, depths_of
from spatialtests.core.errors import DataError, RunError
from spatialtests.core.frames import Timing
from spatialtests.core.images import MAX_PIXELS, LazyImage
from spatialtests.core.records import Clip, NoReply, Request
from spatialtests.running.units import Job

_PIXELS_PER_CALL = MAX_PIXELS
"""At 4 bytes each. A call needs no more memory than the largest image that is allowed."""

_PIXELS_AHEAD = MAX_PIXELS // 2

Layout = Sequence[str | Timing | None]
"""A request's parts, with None for each image and its timing for each clip. Empty for images and then a prompt."""


@dataclass(frozen=True)
class PackedRequest(Request):
    """A request on its way to another process. It has the images' files, and no `images` until it is `unpacked`."""

    files: Sequence[LazyImage] = ()
    layout: Layout = ()


class RequestBuilder:
    """Builds the requests of some jobs, and holds the images that they still need."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = jobs
        self._images = _DecodedImages(image for job in jobs for image in job.question.images)
        self._depth_uses = Counter(depth.digest for job in jobs for depth in job.question.depths)
        self._depths: dict[str, Depths] = {}
        self._files: dict[str, LazyImage] = {}

    def loaded(self) -> Self:
        """Decode the first images ahead of time. One that is broken is left for `request` to raise on."""
        pixels: dict[str, int] = {}
        for job in self._jobs:
            pixels |= _pixels(job.question)
            if sum(pixels.values()) > _PIXELS_AHEAD:
                break
            with suppress(RunError):
                self._images.load(job.question.images)
                self._load_depths(job.question)
        return self

    def request(self, job: Job, *, shared: bool) -> Request:
        """A job's request. Unless `shared` its images are its own, since a model may resize or draw on them."""
        question = job.question
        images = self._images.take(question.images, shared=shared or job.is_served)  # A client changes none.
        depths, unit = self._take_depths(question, shared=shared)
        files = _jpeg_files(question) if job.is_served else ()
        interleaved = _interleaved(_layout(question), images)
        return Request(
            question.prompt, images, job.max_new_tokens, depths, unit, job.thinking_budget, files, interleaved
        )

    def packed(self, job: Job) -> PackedRequest:
        """A job's request for another process. A file that several requests of a call hold is sent once."""
        question = job.question
        for image in question.images:
            if image.digest not in self._files:
                self._files[image.digest] = image.packed()
        files = [self._files[image.digest] for image in question.images]
        depths, unit = self._take_depths(question, shared=True)
        cap, budget = job.max_new_tokens, job.thinking_budget
        return PackedRequest(question.prompt, (), cap, depths, unit, budget, files=files, layout=_layout(question))

    def _load_depths(self, question: Question) -> None:
        for depth in question.depths:
            if depth.digest not in self._depths:
                self._depths[depth.digest] = depths_of(depth)

    def _take_depths(self, question: Question, *, shared: bool) -> tuple[list[Depths], str | None]:
        """The question's depth maps, and their unit."""
        self._load_depths(question)
        depths = [self._depths[depth.digest] for depth in question.depths]
        for depth in question.depths:
            self._depth_uses[depth.digest] -= 1
            if self._depth_uses[depth.digest] <= 0:
                self._depths.pop(depth.digest, None)
        return [depth if shared else depth.copy() for depth in depths], question.depths[0].unit if depths else None


class _DecodedImages:
    """Pixels that are kept until their last use."""

    def __init__(self, uses: Iterable[LazyImage]) -> None:
        self._uses = Counter(image.digest for image in uses)
        self._pixels: dict[str, Image] = {}

    def load(self, images: Iterable[LazyImage]) -> None:
        for image in images:
            if image.digest not in self._pixels:
                self._pixels[image.digest] = image.decode()

    def take(self, images: Sequence[LazyImage], *, shared: bool) -> list[Image]:
        """Unless they are `shared`, every use but the last gets a copy."""
        taken = []
        for image in images:
            self.load([image])
            self._uses[image.digest] -= 1
            if self._uses[image.digest] <= 0:
                taken.append(self._pixels.pop(image.digest))
            else:
                taken.append(self._pixels[image.digest] if shared else self._pixels[image.digest].copy())
        return taken


def unpacked(requests: Sequence[Request], *, shared: bool) -> list[Request | NoReply]:
    """Requests from another process, as its own model would get them. One whose image is broken becomes a NoReply."""
    decoded = _DecodedImages(file for one in requests if isinstance(one, PackedRequest) for file in one.files)

    def unpack(request: Request) -> Request | NoReply:
        depths = [depth.copy() for depth in request.depths]  # Ray hands arrays over read-only.
        if not isinstance(request, PackedRequest):
            return replace(request, depths=depths)
        try:
            images = decoded.take(request.files, shared=shared)
        except DataError as error:
            return NoReply(str(error))
        cap, budget, interleaved = request.max_new_tokens, request.thinking_budget, _interleaved(request.layout, images)
        return Request(request.prompt, images, cap, depths, request.depth_unit, budget, interleaved=interleaved)

    return list(map(unpack, requests))


def in_calls(jobs: Sequence[Job], *, shared: bool) -> Iterator[list[Job]]:
    """The jobs in order, cut where their photos would fill the memory. Those that share their images stay together.

    A server's are cut only between clips, since it would else have few requests in flight.
    """
    call: list[Job] = []
    pixels: dict[object, int] = {}
    for job in jobs:
        own = {} if job.is_served and not job.question.clips else _pixels(job.question)
        is_shared = shared or job.is_served
        more: dict[object, int] = {digest if is_shared else (job.key, digest): count for digest, count in own.items()}
        if call and more.keys() - pixels.keys() and sum((pixels | more).values()) > _PIXELS_PER_CALL:
            yield call
            call, pixels = [], {}
        call.append(job)
        pixels |= more
    if call:
        yield call


def _pixels(question: Question) -> dict[str, int]:
    """How many pixels each of its images has, by digest, as far as their headers can be read."""
    photos = question.images[: len(question.images) - len(question.depths)]
    pixels = {}
    # A depth picture has the size of its photo, and would have to be drawn to tell it.
    for image, photo in zip(question.images, (*photos, *photos), strict=False):
        with suppress(DataError):
            pixels[image.digest] = photo.size.width * photo.size.height
    return pixels


def _jpeg_files(question: Question) -> list[Callable[[], bytes | None]]:
    """Frames get none: looking for their files would decode the video again."""
    by_medium = (
        [lambda: None] * len(medium.frames) if isinstance(medium, LazyClip) else [medium.jpeg_file]
        for medium in question.media
    )
    return [file for files in by_medium for file in files]


def _layout(question: Question) -> Layout:
    if not (question.is_interleaved or question.clips):
        return ()
    return [
        part if isinstance(part, str) else part.timing() if isinstance(part, LazyClip) else None
        for part in question.content
    ]


def _interleaved(layout: Layout, images: Sequence[Image]) -> Sequence[str | Image | Clip]:
    in_turn = iter(images)

    def filled(part: str | Timing | None) -> str | Image | Clip:
        if isinstance(part, Timing):
            return Clip([next(in_turn) for _ in part.times], *part)
        return next(in_turn) if part is None else part

    return list(map(filled, layout)) or ()
