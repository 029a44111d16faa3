"""RoboAfford-Eval (`tyb197/RoboAfford`): pointing at a part to use, at an object, or at free space."""

from pathlib import PurePosixPath
from typing import Annotated

from pydantic import Field

from spatialtests.answers.metrics import Metric, group
from spatialtests.answers.places.embodied import share_at_rounded_pixels
from spatialtests.answers.places.targets import Target
from spatialtests.answers.sample import Sample
from spatialtests.benchmarks.definition import Benchmark, Pointing, Rows, Source, Subset
from spatialtests.benchmarks.loading.folders import DataFolder, images_from_files
from spatialtests.benchmarks.loading.hub import folder_or_download
from spatialtests.benchmarks.loading.tables import Row, Table, label_among
from spatialtests.benchmarks.pointing import ask_for_points, bright_part
from spatialtests.core.images import LazyImage
from spatialtests.core.spelling import plain_name

REPOSITORY = "Zray26/roboafford-eval"
"""A third party's copy. The authors publish theirs on GitHub."""

SIZES = {"object_affordance": 124, "object_reference": 114, "spatial_affordance": 100}


class RoboAffordRow(Row):
    """A row of the authors' annotations. Its `answer` holds outlines, which the official scorer ignores."""

    category: Annotated[str, label_among(*(name.replace("_", " ") for name in SIZES))]
    question: str = Field(min_length=1)
    img: str
    mask: str


class _CopiedRow(Row):
    """A row of the hub's copy."""

    question: str = Field(min_length=1)
    image: LazyImage
    mask: LazyImage


def load(subset: str, source: Source) -> Rows:
    folder = folder_or_download(source.folder, REPOSITORY, "data/test-*.parquet", benchmark="roboafford")
    table = folder.table("annotations_normxy.json", "annotations_absxy.json", "test-*.parquet", "test.parquet")
    samples = _from_the_copy(subset, table, folder) if table.has_images else _from_files(subset, table, folder)
    return Rows(samples, table.origin, table.revision)


def _from_files(subset: str, table: Table, folder: DataFolder) -> list[Sample]:
    rows = [row for row in table.rows(RoboAffordRow) if plain_name(row.category) == subset]
    photos = images_from_files([f"images/{row.img}" for row in rows], [folder], fix="Fetch the images folder.")
    masks = images_from_files([f"masks/{row.mask}" for row in rows], [folder], fix="Fetch the masks folder.")
    return [_sample(row.mask, row.question, *pair) for row, *pair in zip(rows, photos, masks, strict=True)]


def _from_the_copy(subset: str, table: Table, folder: DataFolder) -> list[Sample]:
    from pyarrow.parquet import ParquetFile

    rows, files = list(table.rows(_CopiedRow)), folder.matching("test-*.parquet") or folder.matching("test.parquet")
    cells = (cell for file in files for cell in ParquetFile(file).read(["mask.path"]).to_pylist())
    names = [PurePosixPath(cell.get("mask", {}).get("path") or "").name for cell in cells]
    ids = names if all(names) and len(set(names)) == len(rows) == len(names) else list(map(str, range(len(rows))))
    samples = (_sample(name, row.question, row.image, row.mask) for name, row in zip(ids, rows, strict=True))
    return [sample for sample in samples if category_of(sample.questions[0].parts["question"]) == subset]


def category_of(request: str) -> str:
    """A row's category, which the copy lacks. Each has its own wording, and this agrees on all 338 published rows."""
    if request.endswith("?"):
        return "object_affordance"
    return "object_reference" if request.endswith("in the image.") else "spatial_affordance"


def _sample(name: str, text: str, photo: LazyImage, mask: LazyImage) -> Sample:
    question = ask_for_points(text, photo, boxes_count=False)
    return Sample(name, (question,), Target(bright_part(mask, photo), share_at_rounded_pixels), photo.digest)


ROBOAFFORD = Benchmark(
    name="roboafford",
    subsets={name: Subset(size, pointing=Pointing(parts=("question",))) for name, size in SIZES.items()},
    overall=Subset(
        sum(SIZES.values()),
        metrics={"accuracy": Metric(group(*SIZES)), **{name: Metric(group(name)) for name in SIZES}},
    ),
    load=load,
    max_new_tokens=512,
    repository=REPOSITORY,
)
