"""Point-Bench, from PointArena (arXiv 2505.09990)."""

from typing import Annotated, Self
from unicodedata import normalize

from pydantic import BaseModel, Field, Json, model_validator

from spatialtests.answers.metrics import Mean, Metric, group
from spatialtests.answers.places.embodied import CountedPlaces, CountedTarget, FramedPlaces, all_inside, first_inside
from spatialtests.answers.places.prompts import SUFFIX
from spatialtests.answers.places.targets import Target
from spatialtests.answers.sample import Question, Sample
from spatialtests.benchmarks.definition import Benchmark, Pointing, Rows, Source, Subset
from spatialtests.benchmarks.loading.folders import DataFolder, images_from_files
from spatialtests.benchmarks.loading.hub import folder_or_download
from spatialtests.benchmarks.loading.tables import Row, Table, label_among
from spatialtests.benchmarks.pointing import SEVERAL_POINTS, bright_part
from spatialtests.core.errors import DataError
from spatialtests.core.images import LazyImage
from spatialtests.core.sheets import read_sheet

REPOSITORY = "PointArena/pointarena-data"

FILES = ("data.json", "pixmo_metadata.csv", "selected_images.zip", "selected_masks.zip")

SIZES = {"affordable": 198, "spatial": 195, "reasoning": 193, "steerable": 200, "counting": 196}


class PointBenchRow(Row):
    """A request to point, without a format instruction."""

    image_filename: str
    mask_filename: str
    user_input: str = Field(min_length=1)
    category: Annotated[str, label_among(*SIZES)]
    count: int | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _counts_have_a_count(self) -> Self:
        if self.category == "counting" and self.count is None:
            raise ValueError("it is a counting row, and has no count")
        return self


class _Percentages(BaseModel):
    x: float = Field(ge=0, le=100)
    y: float = Field(ge=0, le=100)


class _GivenPoint(Row):
    """The point that a steerable question speaks of."""

    points: Json[Annotated[list[_Percentages], Field(min_length=1)]]


def load(subset: str, source: Source) -> Rows:
    folder = folder_or_download(source.folder, REPOSITORY, *FILES, benchmark="point_bench")
    table = folder.table("data.json")
    rows = [row for row in table.rows(PointBenchRow) if row.category == subset]
    # Another category's folder may hold another photo of the same name.
    names = [name if folder.file(name := f"{subset}/{row.image_filename}") else row.image_filename for row in rows]
    photos = images_from_files(names, [folder], fix="Fetch selected_images.zip.")
    masks = images_from_files([row.mask_filename for row in rows], [folder], fix="Fetch selected_masks.zip.")
    given = _given_points(folder, rows) if subset == "steerable" else [None] * len(rows)
    return Rows(list(map(_sample, rows, photos, masks, given)), table.origin, table.revision)


def _given_points(folder: DataFolder, rows: list[PointBenchRow]) -> list[_Percentages]:
    if not (path := folder.file("pixmo_metadata.csv")):
        raise folder.lacks("pixmo_metadata.csv, which has the points that steerable rows speak of")
    sheet = read_sheet(path, [["image_filename"], ["points"]], DataError)
    records = {normalize("NFC", str(record.get("image_filename"))): record for _, record in sheet.rows}
    try:
        table = Table(str(path), None, [records[normalize("NFC", row.image_filename)] for row in rows])
    except KeyError as name:
        raise DataError(f"{path} has no point for the steerable row {name}. Fetch it again.") from None
    return [row.points[0] for row in table.rows(_GivenPoint)]


def _sample(row: PointBenchRow, photo: LazyImage, mask: LazyImage, given: _Percentages | None) -> Sample:
    request, region = row.user_input.strip(), bright_part(mask, photo)
    form, target, instruction = FramedPlaces, Target(region, first_inside), f"Give exactly one point. {SUFFIX}"
    if row.category == "counting" and row.count:
        form, target = CountedPlaces, CountedTarget(region, all_inside, row.count)
        instruction = f"Give exactly one point on each. {SEVERAL_POINTS}"
    if given:
        width, height = photo.size
        request += (
            f"\nThe image contains an existing original point at pixel coordinates: [{given.x / 100 * width:.1f}, "
            f"{given.y / 100 * height:.1f}].\nThe query refers to this existing point."
        )
        instruction = f"The image is {width} pixels wide and {height} high. {instruction}"
    places = form(photo, boxes_count=False, question=row.user_input)
    question = Question(f"{request}\n{instruction}", (photo,), places, {"question": request})
    return Sample(row.image_filename, (question,), target, photo.digest)


POINT_BENCH = Benchmark(
    name="point_bench",
    subsets={name: Subset(size, pointing=Pointing(parts=("question",))) for name, size in SIZES.items()},
    overall=Subset(sum(SIZES.values()), metrics={"accuracy": Metric(Mean(*map(group, SIZES)), human=0.8913)}),
    load=load,
    max_new_tokens=1024,
    repository=REPOSITORY,
)
