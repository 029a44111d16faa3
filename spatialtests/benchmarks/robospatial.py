"""RoboSpatial-Home, from RoboSpatial (arXiv 2411.16537)."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from spatialtests.answers.metrics import Mean, Metric, group
from spatialtests.answers.places.form import Places
from spatialtests.answers.places.syntaxes import places_in
from spatialtests.answers.places.targets import Target, either_of_first_two
from spatialtests.answers.sample import Question, Sample
from spatialtests.answers.yes_no import YesNo
from spatialtests.benchmarks.definition import Benchmark, Pointing, Rows, Source, Subset
from spatialtests.benchmarks.loading.folders import DataFolder, images_from_files
from spatialtests.benchmarks.loading.hub import load_from_hub
from spatialtests.benchmarks.loading.masks import mask_pixels
from spatialtests.benchmarks.loading.tables import Row, Table, label_among
from spatialtests.core.depth_maps import DepthMap
from spatialtests.core.geometry import Point
from spatialtests.core.images import LazyImage
from spatialtests.core.regions import Mask, Region, Shape

REPOSITORY = "chanhee-luke/RoboSpatial-Home"

SUBSETS = {
    "configuration": Subset(123),
    "compatibility": Subset(105),
    "context": Subset(122, pointing=Pointing(parts=("question",))),
}

_FORMAT_INSTRUCTION = "Your answer should be formatted"


class _Files(Row):
    """The columns that name a row's files, in a copy that does not embed them."""

    category: Annotated[str, label_among(*SUBSETS)]
    img: str
    depth_image: str | None = None
    mask: str | None = None


class _QuestionRow(Row):
    """The columns that every subset has."""

    question: str = Field(min_length=1)
    img: LazyImage
    depth_image: LazyImage | None = None

    def sample(self, number: int, question: Question, truth: str | Target) -> Sample:
        depth = DepthMap.from_image(self.depth_image, self.img) if self.depth_image else None
        return Sample(str(number), (question,), truth, self.img.digest, depth=depth)


class YesNoRow(_QuestionRow):
    """A question of the configuration or compatibility subset."""

    answer: Annotated[str, label_among("yes", "no")]


class ContextRow(_QuestionRow):
    """A request to point at free space, with a mask or with points that lie in it."""

    answer: str | None = None
    mask: LazyImage | None = None

    @property
    def region(self) -> Region:
        if self.mask:
            return Mask(self.mask.digest, partial(mask_pixels, self.mask, self.img), nearest_pixel=True)
        # The points are samples of the region, in no order. Joined up as they are listed, they would cross.
        found = places_in(self.answer or "", boxes=False)
        return Shape.hull_of([Point(*place.numbers) for place in found if not place.is_box])

    @model_validator(mode="after")
    def _has_a_region(self) -> Self:
        if not self.mask and not 0 < self.region.area <= 1:
            raise ValueError("it has no mask, and its answer has no points from 0 to 1 that span an area")
        return self


def load(subset: str, source: Source) -> Rows:
    if source.folder:
        table = _local_table(DataFolder(source.folder), subset)
    else:
        table = load_from_hub(REPOSITORY, "default", subset, revision=None, benchmark="robospatial")
    if subset != "context":
        samples = [
            row.sample(number, Question(row.question, (row.img,), YesNo(row.question)), row.answer)
            for number, row in enumerate(table.rows(YesNoRow))
        ]
        return Rows(samples, table.origin, table.revision)
    rows = list(table.rows(ContextRow))
    maskless = sum(row.mask is None for row in rows)
    note = f"{maskless} of {len(rows)} rows have no mask, so the convex hull of their answer's points stands in."
    samples = [_context_sample(number, row) for number, row in enumerate(rows)]
    return Rows(samples, table.origin, table.revision, notes=(note,) if maskless else ())


def _local_table(root: DataFolder, subset: str) -> Table:
    table = root.table(f"{subset}-*.parquet", f"{subset}.parquet", "annotations.json")
    if table.has_images or not table.records:
        return table
    pairs = list(zip(table.records, table.rows(_Files), strict=True))
    table = replace(table, records=[record for record, row in pairs if row.category == subset])
    files, folder = [row for _, row in pairs if row.category == subset], DataFolder(Path(table.origin).parent)
    for column in ("img", "mask"):
        names = [getattr(row, column) for row in files if getattr(row, column)]
        found = iter(images_from_files(names, [folder], fix="Export the data set again."))
        table = table.with_images([next(found) if getattr(row, column) else None for row in files], column=column)
    # A missing depth map is an error only for a gate that asks for it.
    paths = (folder.file(row.depth_image) if row.depth_image else None for row in files)
    return table.with_images([LazyImage.from_file(path) if path else None for path in paths], column="depth_image")


def _context_sample(number: int, row: ContextRow) -> Sample:
    parts = {"question": row.question.partition(_FORMAT_INSTRUCTION)[0].strip() or row.question}
    question = Question(row.question, (row.img,), Places(row.img, boxes_count=False), parts)
    return row.sample(number, question, Target(row.region, either_of_first_two))


ROBOSPATIAL = Benchmark(
    name="robospatial",
    subsets=SUBSETS,
    overall=Subset(
        sum(subset.size for subset in SUBSETS.values()),
        metrics={
            "accuracy": Metric(group(*SUBSETS)),
            "category_mean": Metric(Mean(*map(group, SUBSETS))),
            **{name: Metric(group(name)) for name in SUBSETS},
        },
    ),
    load=load,
    max_new_tokens=512,
    has_depth=True,
    repository=REPOSITORY,
    licence="Apache-2.0",
)
