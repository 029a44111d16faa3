"""3DSRBench: height, location and orientation in three dimensions (arXiv 2412.07825)."""

import re
from typing import Annotated

from pydantic import AliasChoices, Field, model_validator

from spatialtests.answers.chance import with_blind_scores
from spatialtests.answers.choice import in_every_rotation, lettered_lines
from spatialtests.answers.metrics import Metric, measure
from spatialtests.answers.sample import PLAIN_ACCURACY, Question, Sample
from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.benchmarks.loading.choices import ListedChoiceRow
from spatialtests.benchmarks.loading.columns import ImageOrPath
from spatialtests.benchmarks.loading.hub import folder_or_download
from spatialtests.benchmarks.loading.photos import images_of
from spatialtests.benchmarks.loading.tables import Id, label_among
from spatialtests.core.images import LazyImage

REPOSITORY, FILES = "ccvl/3DSRBench", ("3dsrbench_v1-*.parquet", "coco_images.zip")

PROMPT = "Question: {}\nOptions:\n{}\nPlease select the correct answer from the options above."

GROUPS = {
    "height": ("higher",),
    "location": ("above", "closer_to_camera", "next_to"),
    "orientation": ("in_front_of", "on_the_left", "viewpoint"),
    "multi_object": ("closer_to", "facing", "parallel", "same_direction", "viewpoint_towards_object"),
}

CATEGORIES = {f"{group}_{kind}": group for group, kinds in GROUPS.items() for kind in kinds}


class ThreeDsrRow(ListedChoiceRow):
    """A question on a photo, or with `-flip` in its id on the mirrored one. A rotation's id ends in -1, -2 or -3."""

    id: Id = Field(validation_alias=AliasChoices("qid", "index"))
    category: Annotated[str, label_among(*CATEGORIES)]
    image: ImageOrPath = Field(validation_alias=AliasChoices("image", "image_url"))

    @model_validator(mode="before")
    @classmethod
    def _with_options(cls, record: dict[str, object]) -> dict[str, object]:
        """With two options, C and D are empty in one of several ways."""
        unused = all(str(record.get(letter)) in ("None", "nan", "") for letter in "cd")
        return {**record, "options": [record.get(letter) for letter in ("ab" if unused else "abcd")]}


def load(subset: str, source: Source) -> Rows:
    folder = folder_or_download(source.folder, REPOSITORY, *FILES, benchmark="threedsr")
    table = folder.table(FILES[0], "3dsr/*.parquet", "test-*.parquet", "3dsr_circular/*.parquet", "*_circular.tsv")
    # The rotations are made here, so that none can be missing.
    rows = [row for row in table.rows(ThreeDsrRow) if not re.search("-[123]$", row.id)]
    photos = [[row.image.rpartition("/")[2] if isinstance(row.image, str) else row.image] for row in rows]
    found = images_of(photos, folder, fix="Put coco_images.zip in that folder, or all that it holds.")
    images = {row.id: image for row, (image,) in zip(rows, found, strict=True)}
    return Rows(with_blind_scores([_sample(row, images) for row in rows]), table.origin, table.revision)


def _sample(row: ThreeDsrRow, images: dict[str, LazyImage]) -> Sample:
    image, is_twin = images[row.id], row.id.endswith("-flip")
    original = images.get(row.id.removesuffix("-flip"))
    # A copy that holds its photos may have mirrored them already.
    if is_twin and (isinstance(row.image, str) or (original and original.digest == image.digest)):
        image = image.mirrored()
    forms = in_every_rotation(row.options, row.question)
    questions = tuple(
        Question(PROMPT.format(row.question, lettered_lines(one.options)), (image,), one) for one in forms
    )
    slices = {"group": CATEGORIES[row.category], "category": row.category}
    photo = (original or images[row.id]).digest
    return Sample(row.id, questions, row.form.labels[row.truth], photo, slices, needs_every_order=True)


_TEST = Subset(
    5157,
    {"group": tuple(GROUPS), "category": tuple(CATEGORIES)},
    {"accuracy": Metric(human=0.957), PLAIN_ACCURACY: Metric(of_sample=measure(PLAIN_ACCURACY))},
)

THREEDSR = Benchmark(
    name="threedsr",
    subsets={"test": _TEST},
    overall=_TEST,
    load=load,
    max_new_tokens=1024,
    repository=REPOSITORY,
    licence="CC BY 4.0",
)
