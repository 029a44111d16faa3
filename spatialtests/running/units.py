"""Cuts the work into units. They follow from the requests alone, never from the number of workers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from spatialtests.hashing import digest_of
from spatialtests.records import Question

MAX_UNIT = 32
_WANTED_UNITS = 16
"""A small run gets small units, so that it too can keep several workers busy."""


class Shape(NamedTuple):
    """How large a unit may be, in jobs."""

    least: int = 2
    most: int = MAX_UNIT
    together: int = MAX_UNIT
    """Jobs that share images are parted only beyond this."""
    images: int | None = None
    """Distinct ones, all of which are in memory at once."""


@dataclass(frozen=True)
class Job:
    """One distinct request, with the names of the tasks that wait for it."""

    key: str
    question: Question
    max_new_tokens: int
    tasks: set[str] = field(default_factory=set)

    @property
    def images(self) -> tuple[str, ...]:
        return tuple(image.digest for image in self.question.images)


@dataclass(frozen=True)
class Unit:
    """Jobs that one worker takes together."""

    jobs: tuple[Job, ...]

    @cached_property
    def name(self) -> str:
        return digest_of([job.key for job in self.jobs])

    @cached_property
    def tasks(self) -> set[str]:
        return {task for job in self.jobs for task in job.tasks}


def request_key(model: str, question: Question, max_new_tokens: int) -> str:
    """The cache key: all that decides a reply, and nothing else."""
    return digest_of(model, question.prompt, [image.digest for image in question.images], max_new_tokens)


def form_units(jobs: Sequence[Job], *, size: int | None = None, shape: Shape | None = None) -> list[Unit]:
    """Keep the questions on an image together, across subsets too, and pack images that serve the same task."""
    shape = shape or Shape()
    target = size or min(max(len(jobs) // _WANTED_UNITS, shape.least), shape.most)
    units: list[_Bundle] = []
    filling: dict[str, _Bundle] = {}
    for group in (part.jobs for linked in _linked_by_images(jobs) for part in _parts(linked, shape)):
        task = min(task for job in group for task in job.tasks)
        if not (task in filling and filling[task].takes(group, jobs=target, images=shape.images)):
            units.append(_Bundle(group))
            filling[task] = units[-1]
    return [Unit(tuple(unit.jobs)) for unit in units]


class _Bundle:
    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs, self._images = list(jobs), {image for job in jobs for image in job.images}

    def takes(self, more: Sequence[Job], *, jobs: int, images: int | None) -> bool:
        """Adds them, if that keeps it within these limits."""
        together = self._images.union(*(job.images for job in more))
        if len(self.jobs) + len(more) > jobs or (images and len(together) > images):
            return False
        self.jobs, self._images = [*self.jobs, *more], together
        return True


def _parts(linked: Sequence[Job], shape: Shape) -> list[_Bundle]:
    parts = [_Bundle(linked[:1])]
    for job in linked[1:]:
        if not parts[-1].takes([job], jobs=shape.together, images=shape.images):
            parts.append(_Bundle([job]))
    return parts


def _linked_by_images(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    """Jobs that have an image in common, or are linked through others that do. Equal images come in a row."""
    by_images = defaultdict(list)
    leaders: dict[str, str] = {}

    def leader(image: str) -> str:
        while leaders.setdefault(image, image) != image:
            leaders[image] = leaders[leaders[image]]
            image = leaders[image]
        return image

    for job in jobs:
        by_images[job.images or ("",)].append(job)
    for first, *others in by_images:
        for other in others:
            leaders[leader(other)] = leader(first)
    linked: dict[str, list[Job]] = defaultdict(list)
    for images, group in by_images.items():
        linked[leader(images[0])] += group
    yield from linked.values()
