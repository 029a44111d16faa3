"""EmbSpatial-Bench: spatial relations as an embodied agent sees them indoors (arXiv 2406.05756)."""

from typing import Annotated

from pydantic import Field

from spatialtests.answers.chance import with_blind_scores
from spatialtests.answers.choice import lettered_lines
from spatialtests.answers.sample import Question, Sample
from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.benchmarks.loading.choices import ListedChoiceRow, Options
from spatialtests.benchmarks.loading.columns import Image
from spatialtests.benchmarks.loading.hub import folder_or_download
from spatialtests.benchmarks.loading.tables import Id, label_among

REPOSITORY, FILE = "Phineas476/EmbSpatial-Bench", "embspatial_bench.json"

INSTRUCTION = "Note: You only need to respond with A, B, C, D without providing any additional information."
"""There is no official prompt. This is the one of lmms-eval."""

RELATIONS = {"close": 612, "far": 594, "above": 596, "under": 602, "left": 616, "right": 620}

SLICES = {"source": ("mp3d", "ai2thor", "scannet")}


class EmbSpatialRow(ListedChoiceRow):
    """A question with four options on one photo."""

    question_id: Id
    data_source: Annotated[str, label_among(*SLICES["source"])]
    relation: Annotated[str, label_among(*RELATIONS)]
    options: Options = Field(validation_alias="answer_options")
    image: Image


def load(subset: str, source: Source) -> Rows:
    folder = folder_or_download(source.folder, REPOSITORY, FILE, benchmark="embspatial")
    table = folder.shared_table(FILE, "test-*.parquet", "test.parquet")
    samples = [_sample(row) for row in table.rows(EmbSpatialRow) if row.relation == subset]
    return Rows(with_blind_scores(samples), table.origin, table.revision)


def _sample(row: EmbSpatialRow) -> Sample:
    question = Question(f"{INSTRUCTION}\n{row.question}\n{lettered_lines(row.options, ')')}", (row.image,), row.form)
    return Sample(row.question_id, (question,), row.truth, row.image.digest, {"source": row.data_source})


EMBSPATIAL = Benchmark(
    name="embspatial",
    subsets={relation: Subset(size, SLICES, has_options=True) for relation, size in RELATIONS.items()},
    overall=Subset(sum(RELATIONS.values()), SLICES),
    load=load,
    max_new_tokens=1024,
    repository=REPOSITORY,
    licence="CC BY 4.0",
    download_megabytes=191,
)
