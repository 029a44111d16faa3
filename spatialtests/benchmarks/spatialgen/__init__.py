"""SpatialGen-Bench, from "Show, Don't Tell" (arXiv 2607.21072): 14 subtasks, answered in words or by drawing."""

import re
from dataclasses import replace

from spatialtests.answers.metrics import Mean, Metric, group, measure
from spatialtests.answers.places.targets import DIAGONAL
from spatialtests.answers.sample import Score
from spatialtests.benchmarks.definition import Benchmark, Pointing, Rows, Source, Subset
from spatialtests.benchmarks.loading.hub import download_repository
from spatialtests.benchmarks.spatialgen.package import Package
from spatialtests.benchmarks.spatialgen.questions import sample_of
from spatialtests.core.errors import DataError

REPOSITORY = "wx91726/SpatialGen-Bench"

CAPABILITIES = {
    "perception": {"counting": 40, "depth": 30, "orientation": 40, "size": 35},
    "understanding": {"relationship": 35, "perspective": 35, "mental_modeling": 35, "grounding": 35},
    "reasoning": {"multihop": 30, "prediction": 25, "feasibility": 35},
    "interaction": {"affordance": 35, "navigation": 30, "trajectory": 30},
}
"""Each capability's subtasks, with their sizes."""

SIZES = {task: size for tasks in CAPABILITIES.values() for task, size in tasks.items()}

_HUMAN = {"accuracy": 0.8779, "perception": 0.9741, "understanding": 0.8571, "reasoning": 0.7792, "interaction": 0.8760}

_HOLES_WITH_CREDIT = 2

_NOTES = {
    "prediction": (
        "accuracy is exact match, and our_partial_credit is this project's own formula. The paper's is not published, "
        "so neither is comparable with its column, nor are reasoning and overall."
    )
}


def load(subset: str, source: Source) -> Rows:
    folder = source.folder or download_repository(REPOSITORY, benchmark="spatialgen")
    package = Package(folder)
    samples = []
    for place, row in package.rows(subset, known=SIZES):
        try:
            samples.append(sample_of(row, subset, package))
        except (ValueError, DataError) as cause:
            raise DataError(f"{place}: {str(cause).rstrip('.')}. Correct the row, or fetch the data again.") from None
    origin, revision = (package.origin, None) if source.folder else (REPOSITORY, folder.name)
    return Rows(samples, origin, revision, notes=(_NOTES[subset],) if subset in _NOTES else ())


def our_partial_credit(score: Score) -> float | None:
    """1 for the right hole, and half for its neighbour."""
    options, answer = score.sample.form.labels, score.readings[0].answer
    if not options:
        return None
    numbers = {label: re.findall("[0-9]+", option) for label, option in options.items()}
    holes = {label: int(found[0]) for label, found in numbers.items() if len(found) == 1}
    said, true = holes.get(str(answer)), holes.get(str(score.sample.truth))
    return score.value if said is None or true is None else max(1 - abs(said - true) / _HOLES_WITH_CREDIT, 0)


def _measured(name: str) -> Metric:
    return Metric(of_sample=measure(name))


def _distance(name: str) -> Metric:
    return replace(_measured(name), lower_is_better=True, scale=DIAGONAL)


_FURTHER_METRICS = {
    "prediction": {"our_partial_credit": Metric(of_sample=our_partial_credit, shows_skill=False)},
    "affordance": {
        "mask_recall": replace(_measured("mask_recall"), shows_skill=False),  # Painting everything gets 1.
        "mask_iou": _measured("mask_iou"),
    },
    "trajectory": {
        "frechet_distance": _distance("frechet_distance"),
        "stand_still": replace(_measured("stand_still"), of_the_data=True),
        "stand_still_distance": replace(_distance("stand_still_distance"), of_the_data=True),
    },
}


def _subset(task: str) -> Subset:
    metrics = {"accuracy": Metric(), **_FURTHER_METRICS.get(task, {})}
    if task in ("grounding", "affordance", "trajectory"):
        return Subset(SIZES[task], metrics=metrics, pointing=Pointing(parts=("question",)), max_new_tokens=512)
    return Subset(SIZES[task], metrics=metrics)


_AVERAGES = {"accuracy": SIZES, **CAPABILITIES}

SPATIALGEN = Benchmark(
    name="spatialgen",
    subsets={task: _subset(task) for task in SIZES},
    overall=Subset(
        sum(SIZES.values()),
        metrics={name: Metric(Mean(*map(group, tasks)), human=_HUMAN[name]) for name, tasks in _AVERAGES.items()},
    ),
    load=load,
    max_new_tokens=128,
    repository=REPOSITORY,
    download_megabytes=92,
)
