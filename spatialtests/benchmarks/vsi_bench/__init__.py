"""VSI-Bench, from Thinking in Space (arXiv 2412.14171), and its debiased set (arXiv 2511.04655)."""

from dataclasses import replace
from functools import partial

from spatialtests.answers.chance import with_blind_scores
from spatialtests.answers.form import AnswerForm
from spatialtests.answers.measurement.quantities import known_unit
from spatialtests.answers.measurement.relative import GradedCount, GradedMeasurement
from spatialtests.answers.metrics import Mean, Metric, group
from spatialtests.answers.sample import Question, Sample
from spatialtests.answers.skewed_choice import SkewedChoice, best_letter_score
from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.benchmarks.loading.hub import folder_or_download
from spatialtests.benchmarks.vsi_bench.rows import (
    CHOICES,
    COUNTING,
    DATASETS,
    DIFFICULTIES,
    DIRECTION,
    UNITS,
    VsiRow,
    read_rows,
    videos_of,
)
from spatialtests.core.clips import LazyClip

REPOSITORY = "nyu-visionx/VSI-Bench"

FILES = ("test_debiased.parquet", "test_pruned.parquet", *(f"{dataset}.zip" for dataset in DATASETS))

SIZES = {  # All rows, and those of the debiased set.
    "object_counting": (565, 251),
    "object_abs_distance": (834, 434),
    "object_size_estimation": (953, 353),
    "room_size_estimation": (288, 200),
    "object_rel_distance": (710, 310),
    "object_rel_direction": (968, 382),
    "route_planning": (194, 114),
    "obj_appearance_order": (618, 318),
}

OPENING = "These are frames of a video."
FOR_NUMBERS = "Please answer the question using a single word or phrase."
FOR_OPTIONS = "Answer with the option's letter from the given choices directly."


def load(subset: str, source: Source, *, name: str, debiased: bool) -> Rows:
    folder = folder_or_download(source.folder, REPOSITORY, *FILES, benchmark=name)
    every_row, origin = read_rows(folder, debiased=debiased)
    rows = [row for row in every_row if row.subset == subset]
    videos, kinds = videos_of(rows, folder), {row.question_type for row in rows}
    truths = {kind: [row.ground_truth for row in rows if row.question_type == kind] for kind in kinds}
    letters = {kind: best_letter_score(truths[kind]) for kind in kinds}
    samples = [_sample(row, videos[row.video], letters[row.question_type]) for row in rows]
    return Rows(with_blind_scores(samples) if subset in CHOICES else samples, origin, folder.revision)


def _sample(row: VsiRow, video: LazyClip, letter_score: float | None) -> Sample:
    form: AnswerForm
    truth: object
    ending = [FOR_NUMBERS]
    if row.subset == COUNTING:
        form, truth = GradedCount(row.question), int(float(row.ground_truth))
    elif unit := UNITS.get(row.subset):
        form = GradedMeasurement(unit, row.question, unit_was_asked_for=True)
        truth = known_unit(unit).times(float(row.ground_truth))
    else:
        form = SkewedChoice(row.bare_options, lettered=True, question=row.question, letter_score=letter_score)
        truth, ending = row.ground_truth, ["Options:", *row.options, FOR_OPTIONS]
    question = Question("\n".join([OPENING, row.question, *ending]), (video,), form)
    slices = {"dataset": row.dataset, **({"difficulty": row.difficulty} if row.difficulty else {})}
    return Sample(row.id, (question,), truth, video.digest, slices)


def _benchmark(name: str, *, debiased: bool, human: float | None = None) -> Benchmark:
    slices = {"dataset": DATASETS}
    subsets = {subset: Subset(SIZES[subset][debiased], slices, has_options=subset in CHOICES) for subset in SIZES}
    direction = Mean(*(group(DIRECTION, difficulty=difficulty) for difficulty in DIFFICULTIES))
    subsets[DIRECTION] = replace(
        subsets[DIRECTION], slices={**slices, "difficulty": DIFFICULTIES}, metrics={"accuracy": Metric(direction)}
    )
    headline = Mean(*(direction if subset == DIRECTION else group(subset) for subset in SIZES))
    return Benchmark(
        name=name,
        subsets=subsets,
        overall=Subset(sum(one.size for one in subsets.values()), slices, {"accuracy": Metric(headline, human=human)}),
        load=partial(load, name=name, debiased=debiased),
        max_new_tokens=256,
        repository=REPOSITORY,
        licence="Apache-2.0",
        download_megabytes=5400,
        data_of="vsi_bench" if debiased else None,
    )


VSI_BENCH = _benchmark("vsi_bench", debiased=False, human=0.792)

VSI_BENCH_DEBIASED = _benchmark("vsi_bench_debiased", debiased=True)
