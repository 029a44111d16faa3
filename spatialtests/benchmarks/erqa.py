"""ERQA: embodied reasoning, from the Gemini Robotics report (embodiedreasoning/ERQA on GitHub)."""

from collections.abc import Iterator
from typing import Annotated, Self

from pydantic import AliasChoices, Field, NonNegativeInt, model_validator

from spatialtests.answers.chance import with_blind_scores
from spatialtests.answers.sample import Question, Sample, Segment
from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.benchmarks.loading.choices import ChoiceRow
from spatialtests.benchmarks.loading.columns import Images, named_as
from spatialtests.benchmarks.loading.hub import folder_or_download
from spatialtests.benchmarks.loading.photos import clusters_of
from spatialtests.benchmarks.loading.tables import Id

REPOSITORY = "FlagEval/ERQA"

TYPES = {
    "spatial_reasoning": 84,
    "action_reasoning": 72,
    "trajectory_reasoning": 66,
    "state_estimation": 55,
    "task_reasoning": 38,
    "multi_view_reasoning": 37,
    "pointing": 34,
    "other": 14,
}

SLICES = {"images": ("one", "several")}


class ErqaRow(ChoiceRow):
    """A question that holds its options and its instruction, with images at given places in it."""

    question_id: Id | None = None
    question_type: Annotated[str, named_as({name: name for name in TYPES})]
    images: Images = Field(validation_alias=AliasChoices("images", "image/encoded"))
    visual_indices: tuple[NonNegativeInt, ...] | None
    """For each image, the character that it goes before. With none, the images go first."""

    @model_validator(mode="after")
    def _each_image_has_a_place(self) -> Self:
        places = self.visual_indices
        if places and (len(places) != len(self.images) or max(places) > len(self.question)):
            raise ValueError(f"visual_indices {list(places)} do not place {len(self.images)} images in the question")
        return self


def load(subset: str, source: Source) -> Rows:
    folder = folder_or_download(source.folder, REPOSITORY, "*.parquet", benchmark="erqa")
    table = folder.shared_table("test-*.parquet", "test.parquet", "erqa.tfrecord")
    rows = list(table.rows(ErqaRow))
    numbered = enumerate(zip(rows, clusters_of([row.images for row in rows]), strict=True), start=1)
    samples = [_sample(row, number, cluster) for number, (row, cluster) in numbered if row.question_type == subset]
    return Rows(with_blind_scores(samples), table.origin, table.revision)


def _sample(row: ErqaRow, number: int, cluster: str) -> Sample:
    question = Question(content=tuple(filter(None, _interleaved(row))), form=row.form)
    slices = {"images": "one" if len(row.images) == 1 else "several"}
    return Sample(row.question_id or f"ERQA_{number}", (question,), row.truth, cluster, slices)


def _interleaved(row: ErqaRow) -> Iterator[Segment]:
    places, start = row.visual_indices or [0] * len(row.images), 0
    for place, image in sorted(zip(places, row.images, strict=True), key=lambda pair: pair[0]):
        yield from (row.question[start:place], image)
        start = place
    yield row.question[start:]


ERQA = Benchmark(
    name="erqa",
    subsets={name: Subset(size, SLICES) for name, size in TYPES.items()},
    overall=Subset(sum(TYPES.values()), SLICES),
    load=load,
    max_new_tokens=1024,
    repository=REPOSITORY,
    licence="CC BY 4.0",
)
