"""Cuts the work into units. They follow from the requests alone, never from the number of workers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from spatialtests.hashing import digest_of
from spatialtests.records import Question

MAX_UNIT = 32
_MIN_UNIT = 2
_WANTED_UNITS = 16
"""A small run gets small units, so that it too can keep several workers busy."""


@dataclass(frozen=True)
class Job:
    """One distinct request, with the names of the tasks that wait for it."""

    key: str
    question: Question
    max_new_tokens: int
    tasks: set[str] = field(default_factory=set)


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


def form_units(jobs: Sequence[Job], *, size: int | None = None) -> list[Unit]:
    """Keep the questions on an image together, across subsets too, and pack images that serve the same tasks."""
    target = size or min(max(len(jobs) // _WANTED_UNITS, _MIN_UNIT), MAX_UNIT)
    units: list[list[Job]] = []
    filling: dict[frozenset[str], list[Job]] = {}
    for group in _by_images(jobs):
        tasks = frozenset(task for job in group for task in job.tasks)
        if tasks not in filling or len(filling[tasks]) + len(group) > target:
            units.append([])
            filling[tasks] = units[-1]
        filling[tasks] += group
    return [Unit(tuple(unit)) for unit in units]


def _by_images(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    groups = defaultdict(list)
    for job in jobs:
        groups[tuple(image.digest for image in job.question.images)].append(job)
    for group in groups.values():
        yield from (group[start : start + MAX_UNIT] for start in range(0, len(group), MAX_UNIT))
