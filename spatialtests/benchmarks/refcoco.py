"""RefCOCO, RefCOCO+ and RefCOCOg: referring expressions on COCO photos, pointed at as in arXiv 2506.04308."""

import re
from collections.abc import Iterator
from functools import partial

import shapely
from pydantic import Field, FiniteFloat, field_validator

from spatialtests.answers.metrics import Mean, Metric, group
from spatialtests.answers.places.diagnosis import iou_50
from spatialtests.answers.places.prompts import point_out
from spatialtests.answers.places.targets import Target, centres_inside
from spatialtests.answers.sample import Sample
from spatialtests.benchmarks.definition import Benchmark, Pointing, Rows, Source, Subset
from spatialtests.benchmarks.loading.folders import DataFolder
from spatialtests.benchmarks.loading.hub import load_from_hub
from spatialtests.benchmarks.loading.tables import Row
from spatialtests.core.errors import DataError
from spatialtests.core.images import LazyImage
from spatialtests.core.regions import Shape

REPOSITORIES = {
    "refcoco": "lmms-lab-encoder/RefCOCO",
    "refcoco_plus": "lmms-lab-encoder/RefCOCOplus",
    "refcocog": "lmms-lab-encoder/RefCOCOg",
}

SPLITS = {"val": "val", "test_a": "testA", "test_b": "testB", "test": "test"}

_EXPRESSIONS = {
    "refcoco": {"val": 10_834, "test_a": 5657, "test_b": 5095},
    "refcoco_plus": {"val": 10_758, "test_a": 5726, "test_b": 4889},
    "refcocog": {"val": 4896, "test": 9602},
}

_OBJECTS_IN_THE_PAPERS_VAL = {"refcoco": 3811, "refcocog": 2573}
"""On the hub, these two splits have 5,000 rows more."""

_OVERHANG = 0.1
"""A box that leaves the photo by more than this share of a side is in another format, or of another photo."""

PixelBox = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class RefCocoRow(Row):
    """An object in a photo. The column `question` holds an unrelated captioning instruction, and is never read."""

    image: LazyImage
    answer: tuple[str, ...] = Field(min_length=1)
    """The referring expressions."""
    bbox: PixelBox
    file_name: str | None = None

    @field_validator("bbox")
    @classmethod
    def _has_an_area(cls, bbox: PixelBox) -> PixelBox:
        if min(bbox[2:]) <= 0:
            raise ValueError(f"{list(bbox)} is not x, y, width and height in pixels")
        return bbox

    @property
    def photo(self) -> str:
        coco_name = re.match(r"COCO_\w+?_\d{12}", self.file_name or "")
        return coco_name[0] if coco_name else self.image.digest


def load(name: str, subset: str, source: Source) -> Rows:
    split = SPLITS[subset]
    if source.folder:
        table = DataFolder(source.folder).table(f"{split}-*.parquet", f"{split}.parquet")
    else:
        table = load_from_hub(REPOSITORIES[name], "default", split, revision=None, benchmark=name)
    rows = list(enumerate(table.rows(RefCocoRow)))
    if subset == "val" and len(rows) > _OBJECTS_IN_THE_PAPERS_VAL.get(name, len(rows)):
        rows = _published_val(name, rows, table.origin)
    return Rows([sample for number, row in rows for sample in _samples(number, row)], table.origin, table.revision)


def _published_val(name: str, rows: list[tuple[int, RefCocoRow]], origin: str) -> list[tuple[int, RefCocoRow]]:
    """The end of the table that has the published count of expressions. No column marks the extra rows."""
    objects, expressions = _OBJECTS_IN_THE_PAPERS_VAL[name], _EXPRESSIONS[name]["val"]
    fits = [
        part for part in (rows[:objects], rows[-objects:]) if sum(len(row.answer) for _, row in part) == expressions
    ]
    if len(fits) != 1:
        raise DataError(
            f"{origin} has {len(rows):,} objects, and the published {name}/val has {objects:,} with {expressions:,} "
            "expressions. The others may be training data, and cannot be told from them. Gate on a test split, or "
            "point --data at a copy of the published split."
        )
    return fits[0]


def _samples(number: int, row: RefCocoRow) -> Iterator[Sample]:
    target = Target(Shape({"xywh": row.bbox}, partial(_rectangle, row.bbox, row.image)), centres_inside)
    for index, expression in enumerate(row.answer):
        question = point_out(expression.strip(), row.image)
        yield Sample(f"{number}/{index}", (question,), target, row.photo)


def _rectangle(bbox: PixelBox, photo: LazyImage) -> shapely.Geometry:
    (left, top, wide, high), (width, height) = bbox, photo.size
    corners = left / width, top / height, (left + wide) / width, (top + high) / height
    if min(corners) < -_OVERHANG or max(corners) > 1 + _OVERHANG:
        raise DataError(
            f"{photo.name} is {width} x {height}, and its bbox {list(bbox)} leaves it. Give x, y, width and height "
            "in that image's pixels."
        )
    return shapely.box(*corners)


def _benchmark(name: str) -> Benchmark:
    expressions = _EXPRESSIONS[name]
    metrics = {"accuracy": Metric(), "iou_50": Metric(of_sample=iou_50)}
    splits = Mean(*map(group, expressions))
    return Benchmark(
        name=name,
        subsets={split: Subset(size, {}, metrics, Pointing(has_boxes=True)) for split, size in expressions.items()},
        overall=Subset(sum(expressions.values()), {}, {"accuracy": Metric(splits), "iou_50": Metric(splits, iou_50)}),
        load=partial(load, name),
        max_new_tokens=256,
        repository=REPOSITORIES[name],
    )


REFCOCO, REFCOCO_PLUS, REFCOCOG = map(_benchmark, _EXPRESSIONS)
