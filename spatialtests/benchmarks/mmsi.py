"""MMSI-Bench: spatial reasoning across several images (arXiv 2505.23764)."""

from typing import Annotated

from pydantic import AliasChoices, Field

from spatialtests.answers.chance import with_blind_scores
from spatialtests.answers.metrics import Metric
from spatialtests.answers.sample import Question, Sample
from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.benchmarks.loading.choices import ChoiceRow
from spatialtests.benchmarks.loading.columns import Images, named_as
from spatialtests.benchmarks.loading.hub import folder_or_download
from spatialtests.benchmarks.loading.photos import clusters_of
from spatialtests.benchmarks.loading.tables import Id

REPOSITORY, FILE = "RunsenXu/MMSI-Bench", "MMSI_Bench.parquet"

INSTRUCTION = "Answer with the option's letter from the given choices directly. Enclose the option's letter within ``."

TYPES = {
    "Positional Relationship (Cam.-Cam.)": ("camera_camera", 93),
    "Positional Relationship (Cam.-Obj.)": ("camera_object", 86),
    "Positional Relationship (Cam.-Reg.)": ("camera_region", 83),
    "Positional Relationship (Obj.-Obj.)": ("object_object", 94),
    "Positional Relationship (Obj.-Reg.)": ("object_region", 85),
    "Positional Relationship (Reg.-Reg.)": ("region_region", 81),
    "Attribute (Meas.)": ("measurement", 64),
    "Attribute (Appr.)": ("appearance", 66),
    "Motion (Cam.)": ("camera_motion", 74),
    "Motion (Obj.)": ("object_motion", 76),
    "MSR": ("multi_step", 198),
}
"""Each type's subset and its rows."""

_Subset = Annotated[str, named_as({label: subset for label, (subset, _) in TYPES.items()})]


class MmsiRow(ChoiceRow):
    """A question on two images or more. Its `thought` is the worked solution, and is never read."""

    id: Id = Field(validation_alias=AliasChoices("id", "index"))
    images: Images = Field(validation_alias=AliasChoices("images", "image"))
    subset: _Subset = Field(validation_alias=AliasChoices("question_type", "category"))


def load(subset: str, source: Source) -> Rows:
    folder = folder_or_download(source.folder, REPOSITORY, FILE, benchmark="mmsi")
    table = folder.shared_table(FILE, "test-*.parquet", "test.parquet", "MMSI_bench.tsv")
    rows = list(table.rows(MmsiRow))
    samples = [
        Sample(row.id, (Question(f"{row.question}\n{INSTRUCTION}", row.images, row.form),), row.truth, cluster)
        for row, cluster in zip(rows, clusters_of([row.images for row in rows]), strict=True)
        if row.subset == subset
    ]
    return Rows(with_blind_scores(samples), table.origin, table.revision)


MMSI = Benchmark(
    name="mmsi",
    subsets={subset: Subset(size, has_options=True) for subset, size in TYPES.values()},
    overall=Subset(sum(size for _, size in TYPES.values()), metrics={"accuracy": Metric(human=0.972)}),
    load=load,
    max_new_tokens=1024,
    repository=REPOSITORY,
    licence="CC BY-NC 4.0",
)
