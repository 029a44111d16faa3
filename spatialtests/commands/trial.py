"""The requests on which the doctor tries a model: a seeded choice of images, each with several questions."""

import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from spatialtests.board import Board
from spatialtests.gate import Gate
from spatialtests.models import Checkpoint
from spatialtests.posing.poser import Poser
from spatialtests.records import Question, Request
from spatialtests.running.supplies import Supplies
from spatialtests.running.units import Job

_LEAST_PER_IMAGE, _MOST_PER_IMAGE = 3, 8


class Trial(NamedTuple):
    questions: list[Question]
    requests: list[Request]
    images: int


def trial_of(gates: Sequence[Gate], model: Checkpoint, *, cache: Path, count: int) -> Trial:
    with Board.create() as board:
        jobs = list(islice(_sharing_images(_jobs(gates, Poser(model, cache=cache, board=board))), count))
        supplies = Supplies(jobs)
        requests = [supplies.request(job, shared=True) for job in jobs]
    return Trial([job.question for job in jobs], requests, len({image for job in jobs for image in job.images}))


def _jobs(gates: Sequence[Gate], poser: Poser) -> Iterator[Job]:
    tasks = {task.name: task for gate in gates for task in gate.tasks}.values()
    poser.check(tasks)
    for task in tasks:
        for sample in poser.pose(task, task.benchmark.load(task.subset, task.source).samples):
            yield from (Job("", question, task.max_new_tokens) for question in sample.questions)


def _sharing_images(jobs: Iterator[Job]) -> Iterator[Job]:
    """An image with few questions is also asked those of others: equal replies need no truth."""
    by_images: dict[tuple[str, ...], dict[str, Job]] = defaultdict(dict)
    for job in jobs:
        by_images[job.images].setdefault(job.question.prompt, job)
    groups = random.Random(0).sample(list(by_images.values()), len(by_images))
    for number, group in enumerate(groups):
        own = next(iter(group.values())).question
        asked = dict(islice(group.items(), _MOST_PER_IMAGE))
        for other in (job for later in groups[number + 1 :] for job in later.values()):
            if len(asked) >= _LEAST_PER_IMAGE:
                break
            if len(other.images) == len(own.images):
                borrowed = replace(other.question, images=own.images, depths=own.depths)
                asked.setdefault(borrowed.prompt, replace(other, question=borrowed))
        yield from asked.values()
