"""Where2Place, from RoboPoint (arXiv 2406.10721): pointing at free space."""

from pathlib import Path

from pydantic import AliasChoices, Field

from spatialtests.answers.places.targets import Target, share_inside
from spatialtests.answers.sample import Sample
from spatialtests.benchmarks.definition import Benchmark, Pointing, Rows, Source, Subset
from spatialtests.benchmarks.loading.folders import DataFolder, images_from_files
from spatialtests.benchmarks.loading.hub import load_from_hub
from spatialtests.benchmarks.loading.tables import Id, Row, Table
from spatialtests.benchmarks.pointing import ask_for_points, bright_part
from spatialtests.core.images import LazyImage
from spatialtests.core.spelling import plain_label

REPOSITORY = "FlagEval/Where2Place"


class Where2PlaceRow(Row):
    """A request to point at free space. Its columns have the hub copy's names, or the authors'."""

    question_id: Id
    image: LazyImage
    mask: LazyImage
    question: str = Field(min_length=1, validation_alias=AliasChoices("question", "text"))
    category: str | None = Field(default=None, validation_alias=AliasChoices("question_type", "category"))


class _ImageFile(Row):
    """The column that names a row's photo in the authors' layout. Its mask has the same name."""

    image: str


def load(subset: str, source: Source) -> Rows:
    if source.folder:
        table = _local_table(DataFolder(source.folder))
    else:
        table = load_from_hub(REPOSITORY, None, "test", revision=None, benchmark="where2place")
    return Rows([_sample(row) for row in table.rows(Where2PlaceRow)], table.origin, table.revision)


def _local_table(root: DataFolder) -> Table:
    table = root.table("point_questions.jsonl", "test-*.parquet", "test.parquet")
    if table.has_images:
        return table
    folder, names = DataFolder(Path(table.origin).parent), [row.image for row in table.rows(_ImageFile)]
    for column in ("image", "mask"):
        files = images_from_files([f"{column}s/{name}" for name in names], [folder], fix=f"Fetch the {column}s folder.")
        table = table.with_images(files, column=column)
    return table


def _sample(row: Where2PlaceRow) -> Sample:
    question = ask_for_points(row.question, row.image, boxes_count=True)
    slices = {"category": plain_label(row.category)} if row.category else {}
    target = Target(bright_part(row.mask, row.image), share_inside)
    return Sample(row.question_id, (question,), target, row.image.digest, slices)


_TEST = Subset(100, {"category": ()}, pointing=Pointing(parts=("question",)))

WHERE2PLACE = Benchmark.of("where2place", {"test": _TEST}, load, max_new_tokens=512, repository=REPOSITORY)
