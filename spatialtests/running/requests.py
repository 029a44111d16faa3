"""Turns a unit's jobs into requests, decoding each image once and holding it only while a job needs it."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Self

from PIL.Image import Image

from spatialtests.answers.sample import Question
from spatialtests.core.depth_maps import Depths, depths_of
from spatialtests.core.errors import RunError
from spatialtests.core.records import Request
from spatialtests.running.units import Job

_PIXELS_AHEAD = 64_000_000


class RequestBuilder:
    """Builds the requests of some jobs, and holds the decoded images that they still need."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._jobs = jobs
        self._uses = Counter(digest for job in jobs for digest in _digests(job.question))
        self._images: dict[str, Image] = {}
        self._depths: dict[str, Depths] = {}

    def loaded(self) -> Self:
        """Decode the first images ahead of time. One that is broken is left for `request` to raise on."""
        for job in self._jobs:
            if sum(image.width * image.height for image in self._images.values()) >= _PIXELS_AHEAD:
                break
            with suppress(RunError):
                self._load(job.question)
        return self

    def request(self, job: Job, *, shared: bool) -> Request:
        """A job's request. Unless `shared` it holds copies, since a model may resize or draw on its images."""
        question = job.question
        self._load(question)
        images = [self._images[image.digest] for image in question.images]
        depths = [self._depths[depth.digest] for depth in question.depths]
        for digest in _digests(question):
            self._uses[digest] -= 1
            if self._uses[digest] <= 0:
                self._images.pop(digest, None)
                self._depths.pop(digest, None)
        if not shared:
            images, depths = [image.copy() for image in images], [depth.copy() for depth in depths]
        unit = question.depths[0].unit if depths else None
        files = [image.jpeg_file for image in question.images] if job.is_served else ()
        in_turn = iter(images)
        parts = [part if isinstance(part, str) else next(in_turn) for part in question.content]
        interleaved = parts if question.is_interleaved else ()
        return Request(
            question.prompt, images, job.max_new_tokens, depths, unit, job.thinking_budget, files, interleaved
        )

    def _load(self, question: Question) -> None:
        for image in question.images:
            if image.digest not in self._images:
                self._images[image.digest] = image.decode()
        for depth in question.depths:
            if depth.digest not in self._depths:
                self._depths[depth.digest] = depths_of(depth)


def _digests(question: Question) -> list[str]:
    return [*(image.digest for image in question.images), *(depth.digest for depth in question.depths)]
