"""Cuts the work into units. They follow from the requests alone, never from the number of workers."""

import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

from spatialtests.answers.sample import Question
from spatialtests.core.hashing import digest_of
from spatialtests.core.records import NoReply, Reply
from spatialtests.core.sharing import shared
from spatialtests.running.cut_off import lacked_room_to_think

MAX_UNIT = 32

_MIN_UNIT = 2

_WANTED_UNITS = 16
"""A small run gets small units, so that it too can keep several workers busy."""

_MOST_SHARING = 512

_FEWEST_IMAGES = 8


class _Limits(NamedTuple):
    """The most jobs and images in a group."""

    jobs: int
    images: int = sys.maxsize


@dataclass(slots=True)
class Job:
    """One distinct request, with the names of the tasks that wait for it."""

    key: str
    question: Question
    max_new_tokens: int
    tasks: frozenset[str] = frozenset()
    thinking_budget: int = 0
    is_served: bool = False
    spare_thinking_budget: int = 0

    def needs_a_second_try(self, reply: Reply | NoReply | None) -> bool:
        return bool(self.spare_thinking_budget) and lacked_room_to_think(reply, is_served=self.is_served)

    @property
    def counts_for(self) -> str:
        """The one task among whose requests it is counted."""
        return min(self.tasks, default="")

    @property
    def images(self) -> tuple[str, ...]:
        return tuple(image.digest for image in self.question.images)


@dataclass(frozen=True)
class WorkUnit:
    """Jobs that one worker takes together."""

    jobs: tuple[Job, ...]

    @cached_property
    def name(self) -> str:
        return digest_of([job.key for job in self.jobs])

    @cached_property
    def tasks(self) -> frozenset[str]:
        return _tasks_of(self.jobs)


def request_key(model: str, question: Question, max_new_tokens: int, thinking_budget: int = 0) -> str:
    """The cache key: all that decides a reply, and nothing else."""
    cap = [max_new_tokens, thinking_budget] if thinking_budget else max_new_tokens
    order = [question.layout] if question.is_interleaved or question.clips else []
    return digest_of(model, question.prompt, [image.digest for image in question.images], cap, *order)


def form_units(jobs: Sequence[Job], *, size: int | None = None, in_order: bool = False) -> list[WorkUnit]:
    """Keep the questions on an image together, across subsets too. Pack images `in_order`, or else by their tasks."""
    target = _Limits(size or min(max(len(jobs) // _WANTED_UNITS, _MIN_UNIT), MAX_UNIT))
    by_tasks = defaultdict(list)
    for group in _sharing_images(jobs, _Limits(MAX_UNIT)):
        by_tasks[None if in_order else _tasks_of(group)].append(tuple(group))
    return [WorkUnit(tuple(unit)) for groups in by_tasks.values() for unit in _packed(groups, target)]


def form_units_of_images(jobs: Sequence[Job], *, most: int) -> list[WorkUnit]:
    """Form units for a model whose work lies in the images, and that answers all their questions at once."""
    count = len({image for job in jobs for image in job.images})
    target = _Limits(_MOST_SHARING, min(max(count // _WANTED_UNITS, _FEWEST_IMAGES), most))
    groups = _sharing_images([job for job in jobs if job.images], _Limits(_MOST_SHARING, most))
    without_images = form_units([job for job in jobs if not job.images])
    return [*(WorkUnit(tuple(unit)) for unit in _packed(groups, target)), *without_images]


def _tasks_of(jobs: Iterable[Job]) -> frozenset[str]:
    return shared(frozenset(task for job in jobs for task in job.tasks))


def _packed(groups: Iterable[Sequence[Job]], limits: _Limits) -> list[list[Job]]:
    """Pack groups of jobs in their order, without parting any."""
    packs: list[list[Job]] = []
    images: set[str] = set()
    for group in groups:
        own = {image for job in group for image in job.images}
        adds_too_many = len(images | own) > max(limits.images, len(images))
        if not packs or len(packs[-1]) + len(group) > limits.jobs or adds_too_many:
            packs.append([])
            images = set()
        packs[-1] += group
        images |= own
    return packs


def _sharing_images(jobs: Sequence[Job], limits: _Limits) -> Iterator[list[Job]]:
    for linked in _linked_by_images(jobs):
        # A clip costs too much to decode twice.
        own = limits._replace(jobs=_MOST_SHARING) if linked[0].question.clips else limits
        yield from _packed([[job] for job in linked], own) if len(linked) > 1 else [linked]


def _linked_by_images(jobs: Sequence[Job]) -> Iterator[list[Job]]:
    """Jobs that have an image in common, or are linked through others that do. Equal images come in a row."""
    leaders: dict[str, str] = {}

    def leader(image: str) -> str:
        while image in leaders:
            leaders[image] = leaders.get(leaders[image], leaders[image])
            image = leaders[image]
        return image

    for first, *others in filter(None, (job.images for job in jobs)):
        for other in others:
            if leader(other) != leader(first):
                leaders[leader(other)] = leader(first)
    for linked in _grouped(jobs, lambda job: leader((job.images or ("",))[0])):
        yield [job for alike in _grouped(linked, lambda job: job.images) for job in alike] if linked[2:] else linked


def _grouped(jobs: Sequence[Job], key: Callable[[Job], Hashable]) -> Iterator[list[Job]]:
    """The jobs with equal keys, in the order in which the keys first come. It holds only one group at a time."""
    ranks: dict[Hashable, int] = {}
    in_order = sorted(jobs, key=lambda job: ranks.setdefault(key(job), len(ranks)))
    ranks.clear()
    return (list(group) for _, group in groupby(in_order, key))
