"""RoboSpatial-Home, from RoboSpatial (arXiv 2411.16537)."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from spatialtests.benchmarks.definition import Benchmark, Pointing, Rows, Source, Subset
from spatialtests.depth_maps import DepthMap
from spatialtests.images import LazyImage
from spatialtests.loading.folders import DataFolder, images_from_files
from spatialtests.loading.hub import load_from_hub
from spatialtests.loading.masks import mask_pixels
from spatialtests.loading.tables import Row, Table, one_of
from spatialtests.reading import Places, YesNo
from spatialtests.reading.syntaxes import places_in
from spatialtests.records import Point, Question, Sample
from spatialtests.scoring.metrics import Mean, Metric, pool
from spatialtests.scoring.regions import Mask, Region, Shape
from spatialtests.scoring.targets import Target, either_of_first_two

REPOSITORY = "chanhee-luke/RoboSpatial-Home"
SUBSETS = {
    "configuration": Subset(123),
    "compatibility": Subset(105),
    "context": Subset(122, pointing=Pointing(parts=("question",))),
}
_FORMAT_INSTRUCTION = "Your answer should be formatted"


class _Files(Row):
    category: Annotated[str, one_of(*SUBSETS)]
    img: str
    depth_image: str | None = None
    mask: str | None = None


class _Asked(Row):
    question: str = Field(min_length=1)
    img: LazyImage
    depth_image: LazyImage | None = None

    def sample(self, number: int, question: Question, truth: str | Target) -> Sample:
        depth = DepthMap.from_image(self.depth_image, self.img) if self.depth_image else None
        return Sample(str(number), (question,), truth, self.img.digest, depth=depth)


class YesNoRow(_Asked):
    answer: Annotated[str, one_of("yes", "no")]


class ContextRow(_Asked):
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
        samples = [_yes_no_sample(number, row) for number, row in enumerate(table.rows(YesNoRow))]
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
        names = [name for row in files if (name := getattr(row, column))]
        found = iter(images_from_files(names, [folder], fix="Export the data set again."))
        table = table.with_images([next(found) if getattr(row, column) else None for row in files], column=column)
    # A missing depth map is an error only for a gate that asks for it.
    paths = (folder.file(row.depth_image) if row.depth_image else None for row in files)
    return table.with_images([LazyImage.from_file(path) if path else None for path in paths], column="depth_image")


def _yes_no_sample(number: int, row: YesNoRow) -> Sample:
    return row.sample(number, Question(row.question, (row.img,), YesNo(row.question)), row.answer)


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
            "accuracy": Metric(pool(*SUBSETS)),
            "category_mean": Metric(Mean(*map(pool, SUBSETS))),
            **{name: Metric(pool(name)) for name in SUBSETS},
        },
    ),
    load=load,
    max_new_tokens=512,
    has_depth=True,
    repository=REPOSITORY,
)
