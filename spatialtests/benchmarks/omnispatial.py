"""OmniSpatial: motion, interaction, spatial logic and perspective taking (arXiv 2506.03135)."""

from pathlib import Path
from typing import Annotated

from pydantic import AliasChoices, Field

from spatialtests.answers.chance import with_blind_scores
from spatialtests.answers.choice import lettered_lines
from spatialtests.answers.metrics import Metric
from spatialtests.answers.sample import Question, Sample
from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.benchmarks.loading.choices import ListedChoiceRow
from spatialtests.benchmarks.loading.columns import ImageOrPath, named_as
from spatialtests.benchmarks.loading.folders import DataFolder
from spatialtests.benchmarks.loading.hub import folder_or_download
from spatialtests.benchmarks.loading.photos import images_of
from spatialtests.core.errors import DataError
from spatialtests.core.images import LazyImage

REPOSITORY, FILE = "qizekun/OmniSpatial", "OmniSpatial-test.zip"

INSTRUCTION = "Note: You only need to respond with A, B, C, or D without providing any additional information."

TASKS = {
    "dynamic_reasoning": {"manipulation": 74, "motion_analysis": 346},
    "spatial_interaction": {"traffic_analysis": 85, "localization": 105, "geospatial_strategy": 110},
    "complex_logic": {"pattern_recognition": 97, "geometric_reasoning": 155},
    "perspective_taking": {"egocentric": 102, "allocentric": 376, "hypothetical": 83},
}

_SIZES = {task: size for tasks in TASKS.values() for task, size in tasks.items()}


class OmniSpatialRow(ListedChoiceRow):
    """A question on one image. Its id is unique only within its `task_type`."""

    id: str
    task_type: Annotated[str, named_as({name: name for name in TASKS})]
    sub_task_type: Annotated[str, named_as({name: name for name in _SIZES})]
    answer: str = Field(validation_alias=AliasChoices("gt", "answer"))
    image: ImageOrPath | None = Field(None, validation_alias=AliasChoices("image", "image_path"))

    @property
    def photo(self) -> LazyImage | str:
        """Its image, or the end of its path. A copy's path may begin on its maker's machine."""
        image = self.image or f"{self.task_type}/{self.id.partition('_')[0]}.png"
        return "/".join(image.split("/")[-2:]) if isinstance(image, str) else image


def load(subset: str, source: Source) -> Rows:
    folder = folder_or_download(source.folder, REPOSITORY, FILE, benchmark="omnispatial")
    table = folder.shared_table("*test/data.json", "test-*.parquet", "test.parquet", "data.json")
    if table.origin.endswith(".json"):  # The training set has files of the very same names.
        folder = DataFolder(Path(table.origin).parent)
        if folder.root.name.lower().endswith("train"):
            raise DataError(f"{table.origin} is training data. Point --data at {FILE}, unpacked or in its own folder.")
    rows = [row for row in table.rows(OmniSpatialRow) if row.task_type == subset]
    images = images_of([[row.photo] for row in rows], folder, fix=f"Put all that {FILE} holds in that folder.")
    samples = [_sample(row, image) for row, (image,) in zip(rows, images, strict=True)]
    return Rows(with_blind_scores(samples), table.origin, table.revision)


def _sample(row: OmniSpatialRow, image: LazyImage) -> Sample:
    question = Question(f"{INSTRUCTION}\n\n{row.question}\n{lettered_lines(row.options)}", (image,), row.form)
    return Sample(row.id, (question,), row.truth, image.digest, {"task": row.sub_task_type})


OMNISPATIAL = Benchmark(
    name="omnispatial",
    subsets={name: Subset(sum(one.values()), {"task": tuple(one)}, has_options=True) for name, one in TASKS.items()},
    overall=Subset(sum(_SIZES.values()), {"task": tuple(_SIZES)}, {"accuracy": Metric(human=0.926)}),
    load=load,
    max_new_tokens=1024,
    repository=REPOSITORY,
    licence="CC BY-NC 4.0",
)
