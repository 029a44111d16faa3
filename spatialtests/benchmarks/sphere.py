"""SPHERE: a hierarchical evaluation of spatial perception and reasoning (arXiv 2412.12693)."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from spatialtests.answers.choice import Choice
from spatialtests.answers.count import Count
from spatialtests.answers.metrics import Group, Mean, Metric, group, order_agreement
from spatialtests.answers.sample import Question, Sample
from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.benchmarks.loading.folders import DataFolder, images_from_files
from spatialtests.benchmarks.loading.hub import load_from_hub
from spatialtests.benchmarks.loading.tables import Id, Row, Table, label_among
from spatialtests.core.images import LazyImage
from spatialtests.core.spelling import plain_id

REPOSITORY = "wei2912/SPHERE-VLM"

REVISION = "25f0922a5290505fee8252e2dbb7771ff2d8afe9"

COUNT_QUERY = "Give the answer in number format."

INSTRUCTION = "Answer the question directly."

_VIEWPOINT = {"viewpoint": ("ego", "allo")}

_STAGES = {**_VIEWPOINT, "question": ("final", "intermediate")}

_WITH_OPTIONS = {"accuracy": Metric(), "order_agreement": Metric(of_sample=order_agreement, shows_skill=False)}

SUBSETS = {
    "position_only": Subset(357, _VIEWPOINT, _WITH_OPTIONS),
    "counting_only-paired-distance_and_counting": Subset(100, _VIEWPOINT),
    "counting_only-paired-position_and_counting": Subset(101, _VIEWPOINT),
    "distance_only": Subset(202, _VIEWPOINT, _WITH_OPTIONS),
    "size_only": Subset(198, _VIEWPOINT, _WITH_OPTIONS),
    "position_and_counting": Subset(169, _VIEWPOINT),
    "distance_and_counting": Subset(158, _VIEWPOINT),
    "distance_and_size": Subset(199, _VIEWPOINT, _WITH_OPTIONS),
    "object_occlusion": Subset(402, _STAGES, _WITH_OPTIONS),
    "object_occlusion_w_intermediate": Subset(200, _VIEWPOINT, _WITH_OPTIONS),
    "object_manipulation": Subset(399, _STAGES, _WITH_OPTIONS),
    "object_manipulation_w_intermediate": Subset(199, _VIEWPOINT, _WITH_OPTIONS),
}

_TRIMMED = ConfigDict(str_strip_whitespace=True)  # One real answer ends in a space.


class _Metadata(Row):
    """A question's viewpoint, answer format and COCO photo."""

    model_config = _TRIMMED

    viewpoint: Annotated[str, label_among(*_VIEWPOINT["viewpoint"])]
    format: str
    source_img_id: Id

    @property
    def photo(self) -> str:
        return f"{self.source_img_id.zfill(12)}.jpg"


class _Annotation(Row):
    """A question and its answer, without the image."""

    model_config = _TRIMMED

    question_id: Id
    question: str = Field(min_length=1)
    option: tuple[str, ...] = ()
    answer: str
    metadata: _Metadata

    @property
    def is_count(self) -> bool:
        return self.metadata.format.lower() == "num"

    @field_validator("option", mode="before")
    @classmethod
    def _none_for_counts(cls, option: object) -> object:
        return () if option is None else option

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        if self.is_count and not plain_id(self.answer).isdecimal():
            raise ValueError(f"the answer {self.answer!r} is not a count")
        if not self.is_count and (self.answer not in self.option or len(set(self.option)) < 2):
            raise ValueError(f"the answer {self.answer!r} is not one of two or more options {self.option}")
        return self


class SphereRow(_Annotation):
    """A question with its image."""

    image: LazyImage


def load(subset: str, source: Source) -> Rows:
    if source.folder:
        table = _local_table(source.folder, subset)
    else:
        table = load_from_hub(REPOSITORY, subset, "train", revision=REVISION, benchmark="sphere")
    return Rows([_sample(row, subset) for row in table.rows(SphereRow)], table.origin, table.revision)


def _local_table(root: Path, subset: str) -> Table:
    folder = DataFolder(root)
    table = folder.table(f"{subset}.parquet", f"{subset}.json")
    if table.has_images:
        return table
    photos = [row.metadata.photo for row in table.rows(_Annotation)]
    beside = [DataFolder(path) for path in sorted(root.parent.glob("*test2017")) if path.is_dir()]
    fix = "Put the COCO test2017 photos anywhere in that folder."
    return table.with_images(images_from_files(photos, [folder, *beside], fix=fix))


def _sample(row: SphereRow, subset: str) -> Sample:
    slices = {"viewpoint": row.metadata.viewpoint}
    if "question" in SUBSETS[subset].slices:
        slices["question"] = "intermediate" if "." in row.question_id else "final"
    form = Count(row.question) if row.is_count else Choice(row.option, question=row.question)
    queries = [COUNT_QUERY] if row.is_count else map(_query, _rotations(row.option))
    questions = tuple(Question(f"{row.question} {query} {INSTRUCTION}", (row.image,), form) for query in queries)
    truth = int(plain_id(row.answer)) if row.is_count else row.answer
    return Sample(row.question_id, questions, truth, row.metadata.photo, slices)


def _rotations(options: tuple[str, ...]) -> list[tuple[str, ...]]:
    return [options[first:] + options[:first] for first in range(len(options))]


def _query(options: Sequence[str]) -> str:
    return " or ".join(options).capitalize() + "?"


_HIERARCHY: dict[str, dict[str, Group | Mean]] = {
    "single_skill": {
        "position": group("position_only"),
        "counting": Mean(*(group(name) for name in SUBSETS if name.startswith("counting_only"))),
        "distance": group("distance_only"),
        "size": group("size_only"),
    },
    "multi_skill": {
        name: group(name) for name in ("position_and_counting", "distance_and_counting", "distance_and_size")
    },
    "reasoning": {
        "occlusion": group("object_occlusion", question="final"),
        "manipulation": group("object_manipulation", question="final"),
    },
}

_TASKS = {name: task for tasks in _HIERARCHY.values() for name, task in tasks.items()}

_LEVELS = {level: Mean(*tasks.values()) for level, tasks in _HIERARCHY.items()}

_AVERAGES = {
    "accuracy": Mean(*_TASKS.values()),
    **_LEVELS,
    **_TASKS,
    "leaderboard_average": Mean(*_TASKS.values(), *_LEVELS.values()),
}

_HUMAN = {"accuracy": 0.930, "single_skill": 0.954, "multi_skill": 0.925, "reasoning": 0.890}

SPHERE = Benchmark(
    name="sphere",
    subsets=SUBSETS,
    overall=Subset(1883, _VIEWPOINT, {name: Metric(_AVERAGES[name], human=_HUMAN.get(name)) for name in _AVERAGES}),
    load=load,
    max_new_tokens=100,
    repository=REPOSITORY,
)
