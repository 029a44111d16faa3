"""ViewSpatial-Bench: directions as the camera sees them, and as a person in the scene does (arXiv 2505.21500)."""

import re
from typing import Annotated

from pydantic import AliasChoices, Field

from spatialtests.answers.chance import with_blind_scores
from spatialtests.answers.choice import Choice
from spatialtests.answers.sample import Question, Sample
from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.benchmarks.loading.choices import ChoiceRow, choice_in
from spatialtests.benchmarks.loading.columns import ImagesOrPaths, Text, named_as
from spatialtests.benchmarks.loading.hub import folder_or_download
from spatialtests.benchmarks.loading.photos import clusters_of, images_of
from spatialtests.core.images import LazyImage

REPOSITORY = "lidingm/ViewSpatial-Bench"

INSTRUCTION = "Reply only to the corresponding option.\nAnswer:"

TYPES = {
    "camera_perspective_relative_direction": 1773,
    "camera_perspective_object_view_orientation": 996,
    "person_perspective_object_view_orientation": 996,
    "person_perspective_relative_direction": 842,
    "person_perspective_scene_simulation_relative_direction": 1105,
}


class ViewSpatialRow(ChoiceRow):
    """A question whose `choices` are one text of lettered lines, and whose `answer` is one of those lines."""

    question_type: Annotated[str, named_as({name: name for name in TYPES})]
    choices: Text
    images: ImagesOrPaths = Field(validation_alias=AliasChoices("images", "image_path"))

    @property
    def form(self) -> Choice:
        return Choice(choice_in(self.choices).options, lettered=True, question=self.question)

    @property
    def truth(self) -> str:
        return self.answer.partition(".")[0].strip()

    @property
    def photos(self) -> list[LazyImage | str]:
        """Its images, or their paths from the top of the repository."""
        return [one.removeprefix("ViewSpatial-Bench/") if isinstance(one, str) else one for one in self.images]

    @property
    def scene(self) -> str | None:
        """The ScanNet room, whose frames are of one video."""
        found = isinstance(self.images[0], str) and re.search(r"scene\d+", self.images[0])
        return found[0] if found else None


def load(subset: str, source: Source) -> Rows:
    folder = folder_or_download(source.folder, REPOSITORY, benchmark="viewspatial")
    table = folder.shared_table("ViewSpatial-Bench.json", "test-*.parquet", "test.parquet")
    rows = {number: row for number, row in enumerate(table.rows(ViewSpatialRow)) if row.question_type == subset}
    fix = "Put scannetv2_val and val2017 in that folder, unpacked or as archives."
    images = images_of([row.photos for row in rows.values()], folder, fix=fix)
    samples = [
        Sample(str(number), (_question(row, views),), row.truth, row.scene or cluster)
        for (number, row), views, cluster in zip(rows.items(), images, clusters_of(images), strict=True)
    ]
    return Rows(with_blind_scores(samples), table.origin, table.revision)


def _question(row: ViewSpatialRow, images: tuple[LazyImage, ...]) -> Question:
    return Question(f"{row.question}{row.choices}\n{INSTRUCTION}", images, row.form)


VIEWSPATIAL = Benchmark(
    name="viewspatial",
    subsets={name: Subset(size, has_options=True) for name, size in TYPES.items()},
    overall=Subset(sum(TYPES.values())),
    load=load,
    max_new_tokens=1024,
    repository=REPOSITORY,
    licence="Apache-2.0",
)
