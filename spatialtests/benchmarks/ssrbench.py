"""SSRBench, from SSR (arXiv 2505.12448): questions that are answered in free text, and graded by a judge."""

import re
from dataclasses import replace
from pathlib import Path

from pydantic import Field, field_validator

from spatialtests.answers.metrics import Group, Mean, Metric, group, measure
from spatialtests.answers.sample import Question, Sample
from spatialtests.answers.text.form import FreeText
from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.benchmarks.loading.folders import DataFolder, read_table
from spatialtests.benchmarks.loading.tables import Row
from spatialtests.core.depth_maps import DepthMap
from spatialtests.core.errors import DataError
from spatialtests.core.images import LazyImage

FILE = "ssrbench.json"

TASKS = {
    "existence": ("existence", 107),
    "attribute": ("attribute recognition", 168),
    "action": ("action recognition", 157),
    "counting": ("count", 41),
    "position": ("relative position recognition", 162),
    "object": ("position based object recognition", 154),
}
"""Each subset's name in the file, and its size."""

GENERAL, SPATIAL = tuple(TASKS)[:3], tuple(TASKS)[3:]

_SUBSET_BY_TASK = {name: subset for subset, (task, _) in TASKS.items() for name in (task, subset)}


class SSRRow(Row):
    """A question, its answer in words, and the paths of its image and depth map."""

    question: str = Field(min_length=1)
    answer: str = Field(pattern=r"\S")
    task: str
    image_path: str = Field(min_length=1)
    depth_path: str | None = None

    @field_validator("answer", mode="before")
    @classmethod
    def _in_words(cls, answer: object) -> object:
        return ("No", "Yes")[answer] if isinstance(answer, bool) else answer

    @field_validator("task")
    @classmethod
    def _as_subset(cls, task: str) -> str:
        subset = _SUBSET_BY_TASK.get(" ".join(re.findall("[a-z]+", task.lower())))
        if subset is None:
            raise ValueError(f"{task!r} is not one of {', '.join(name for name, _ in TASKS.values())}")
        return subset

    @field_validator("image_path", "depth_path")
    @classmethod
    def _stays_inside(cls, written: str | None) -> str | None:
        path = written and written.strip().replace("\\", "/")
        if path and (path.startswith("/") or ".." in path.split("/")):
            raise ValueError(f"{written!r} leads out of the data folder")
        return path


def load(subset: str, source: Source) -> Rows:
    if source.folder is None:
        raise DataError(
            f"SSRBench's images are not on the hub. Get its rows with `hf download yliu-cs/SSRBench {FILE} --repo-type "
            "dataset --local-dir DIR`, and pass --data=ssrbench=DIR. The run then lists the images to collect."
        )
    # The folder may hold four whole data sets, so it is searched only if the file is not at its top.
    path = source.folder / FILE
    table = read_table([path]) if path.is_file() else DataFolder(source.folder).table(FILE, f"{FILE}l")
    rows = {str(number): row for number, row in enumerate(table.rows(SSRRow)) if row.task == subset}
    mapless = [number for number, row in rows.items() if not row.depth_path]
    if source.with_depth and mapless:
        raise DataError(f"{table.origin}: sample {mapless[0]} has no depth_path. Pass --depth=apple/DepthPro-hf.")
    depth_paths = {number: row.depth_path or "" for number, row in rows.items() if source.with_depth}
    wanted = [*(row.image_path for row in rows.values()), *depth_paths.values()]
    images = _images(wanted, [Path(table.origin).parent, source.folder], subset)

    def sample(number: str, row: SSRRow) -> Sample:
        photo = images[row.image_path]
        depth = DepthMap.from_image(images[depth_paths[number]], photo) if source.with_depth else None
        return Sample(number, (Question(row.question, (photo,), FreeText()),), row.answer, photo.digest, depth=depth)

    surplus = f"The file has {len(rows)} rows of this task, and the paper has {TASKS[subset][1]}."
    notes = (surplus,) if len(rows) > TASKS[subset][1] else ()
    return Rows([sample(*pair) for pair in rows.items()], table.origin, notes=notes)


def _images(names: list[str], roots: list[Path], subset: str) -> dict[str, LazyImage]:
    paths = {name: next((root / name for root in roots if (root / name).is_file()), None) for name in names}
    if missing := sorted(name for name, path in paths.items() if path is None):
        heading = f"{len(missing)} of the {len(paths)} files of ssrbench/{subset} are not under {roots[0]}"
        fix = "Collect them from LLaVA-CoT, Visual-CoT, VoCoT and SpatialQA"
        raise DataError("\n".join([f"{heading}. {fix}:", *missing]))
    return {name: LazyImage.from_file(path) for name, path in paths.items() if path}


def _judged(average: Group | Mean) -> dict[str, Metric]:
    accuracy = Metric(average, needs="judge")
    return {"accuracy": accuracy, "judge_score": replace(accuracy, of_sample=measure("judge_score"))}


SSRBENCH = Benchmark(
    name="ssrbench",
    subsets={name: Subset(size, metrics=_judged(group())) for name, (_, size) in TASKS.items()},
    overall=Subset(
        sum(size for _, size in TASKS.values()),
        metrics={
            **_judged(Mean(*map(group, TASKS))),
            "general": Metric(Mean(*map(group, GENERAL))),
            "spatial": Metric(Mean(*map(group, SPATIAL))),
        },
    ),
    load=load,
    max_new_tokens=512,
    has_depth=True,
    licence="Apache-2.0",
)
