"""CV-Bench, from Cambrian-1 (arXiv 2406.16860)."""

from typing import Annotated

from spatialtests.answers.metrics import Mean, Metric, group
from spatialtests.answers.sample import Question, Sample
from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.benchmarks.loading.folders import DataFolder, images_from_files
from spatialtests.benchmarks.loading.hub import load_from_hub
from spatialtests.benchmarks.loading.tables import Id, LetteredRow, Row, Table, label_among
from spatialtests.core.images import LazyImage

REPOSITORY = "nyu-visionx/CV-Bench"

REVISION = "bc284db50d036958861cb60cdd7b77612052ce0d"

INSTRUCTION = "Answer with the option's letter from the given choices directly."

SOURCES = ("ADE20K", "COCO", "Omni3D")

CONFIGS = {"count": "2D", "relation": "2D", "depth": "3D", "distance": "3D"}


class CvBenchRow(LetteredRow):
    """A multiple-choice question on one image."""

    idx: Id | None = None
    task: Annotated[str, label_among(*CONFIGS)]
    source: Annotated[str, label_among(*SOURCES)]
    image: LazyImage
    source_filename: str | None = None


class _ImageFile(Row):
    """The column that names a row's image, in a copy that does not embed it."""

    filename: str


def load(subset: str, source: Source) -> Rows:
    config = CONFIGS[subset]
    if source.folder:
        table = _local_table(DataFolder(source.folder), config.lower())
    else:
        table = load_from_hub(REPOSITORY, config, "test", revision=REVISION, benchmark="cv_bench")
    rows = enumerate(table.rows(CvBenchRow))
    samples = [_sample(row, number) for number, row in rows if row.task == subset]
    return Rows(samples, table.origin, table.revision)


def _local_table(folder: DataFolder, config: str) -> Table:
    table = folder.table(f"test_{config}.parquet", f"test_{config}.jsonl")
    if table.has_images:
        return table
    names = [row.filename for row in table.rows(_ImageFile)]
    fix = "Add the repository's parquet files, or run its build_img.py."
    return table.with_images(images_from_files(names, [folder], fix=fix))


def _sample(row: CvBenchRow, number: int) -> Sample:
    question = Question(f"{row.prompt}\n{INSTRUCTION}", (row.image,), row.form)
    # The 3D rows draw different boxes on shared photos, so their pixels do not tell which belong together.
    photo = f"{row.source}/{row.source_filename}" if row.source_filename else row.image.digest
    return Sample(row.idx or str(number), (question,), row.answer, photo, {"source": row.source})


_2D = Mean(group("count", "relation", source="ADE20K"), group("count", "relation", source="COCO"))

_3D = group("depth", "distance", source="Omni3D")

_2D_SOURCES = {"source": ("ADE20K", "COCO")}

CV_BENCH = Benchmark(
    name="cv_bench",
    subsets={
        "count": Subset(788, _2D_SOURCES, has_options=True),
        "relation": Subset(650, _2D_SOURCES, has_options=True),
        "depth": Subset(600, has_options=True),
        "distance": Subset(600, has_options=True),
    },
    overall=Subset(
        2638,
        {"source": SOURCES},
        {"accuracy": Metric(Mean(_2D, _3D)), "accuracy_2d": Metric(_2D), "accuracy_3d": Metric(_3D)},
    ),
    load=load,
    max_new_tokens=1024,
    repository=REPOSITORY,
    licence="Apache-2.0",
    download_megabytes=405,
)
