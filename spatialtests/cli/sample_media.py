"""Finds the images and videos of a report's sample in the data, and knows them by their hash."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from spatialtests.answers.sample import Question, Sample
from spatialtests.benchmarks.definition import Source
from spatialtests.cli.selection import gates_named
from spatialtests.core.errors import DataError, RunError
from spatialtests.core.files import replacing
from spatialtests.core.offline import offline
from spatialtests.gating.thresholds import ThresholdsFile
from spatialtests.reporting.report import Report
from spatialtests.running.probes import PROBES
from spatialtests.running.provenance import Provenance
from spatialtests.running.task import Task

_FOLDERS_ABOVE = 2
"""A data file lies in the folder that `--data` named, or in one within it."""


def find_question(name: str, row: str, images_hash: str | None, report: Report, thresholds: ThresholdsFile) -> Question:
    """The first question of a sample of the task `name`. Raises unless it has the media of the run. No download."""
    plain, _, probe = name.partition("+")
    tasks = {task.name: task for gate in thresholds.gates.values() for task in gate.tasks}
    task = tasks.get(plain) or gates_named(plain.partition("@")[0], thresholds)[0]
    asked = next((result.provenance[plain] for result in report.gates.values() if plain in result.provenance), None)
    problems = []
    for source in _sources(task, asked):
        try:
            sample = _sample(task, source, row)
        except DataError as error:
            problems.append(error)
            continue
        sample = PROBES[probe].apply(sample) if probe in PROBES else sample
        if images_hash in (None, sample.images_hash):
            return sample.questions[0].with_frames(asked.video.frames) if asked and asked.video else sample.questions[0]
        problems.append(DataError("the data has other images under that id. Use the data or the seed of that run."))
    raise problems[0]


def save_images(question: Question, folder: Path) -> list[Path]:
    """Write the images and frames as the model got them, numbered from 1."""
    paths = {folder / f"{number}.png": image for number, image in enumerate(question.images, start=1)}
    for path, image in paths.items():
        try:
            with replacing(path) as draft:
                image.decode().save(draft, "PNG")
        except OSError as cause:
            raise RunError(f"cannot write {path}: {cause.strerror}. Name another folder.") from cause
    return list(paths)


def _sources(task: Task, asked: Provenance | None) -> Iterator[Source]:
    """Where the settings have the data. If the run was given `--data`, its report tells the file."""
    origin = Path(asked.data_origin) if asked else Path()
    if task.source.folder is None and origin.is_absolute():
        yield from (replace(task.source, folder=folder) for folder in origin.parents[:_FOLDERS_ABOVE])
    yield task.source


def _sample(task: Task, source: Source, row: str) -> Sample:
    with offline():
        rows = task.benchmark.load(task.subset, source)
    if sample := next((sample for sample in rows.samples if sample.id == row), None):
        return sample
    raise DataError(f"{rows.origin} no longer has that sample.")
