"""Q-Spatial+ (arXiv 2409.09788, where it is Q-Spatial++): horizontal distances in a photo."""

from pydantic import Field, FiniteFloat, field_validator

from spatialtests.answers.measurement.quantities import known_unit, unit_named
from spatialtests.answers.measurement.relative import TaggedDistance
from spatialtests.answers.sample import Question, Sample
from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.benchmarks.loading.folders import DataFolder
from spatialtests.benchmarks.loading.hub import load_from_hub
from spatialtests.benchmarks.loading.tables import Row
from spatialtests.core.images import LazyImage

REPOSITORY = "andrewliao11/Q-Spatial-Bench"

SPLIT = "QSpatial_plus"

INSTRUCTION = (
    "You will be provided with a question and a 2D image. The question involves measuring the precise distance in 3D "
    "space through a 2D image. You will answer the question by providing a numeric answer consisting of a scalar and "
    r'a distance unit in the format of """\scalar{scalar} \distance_unit{distance unit}""" at the end of your response.'
)


class QSpatialRow(Row):
    """A question on the distance between two things in a photo."""

    question: str = Field(min_length=1)
    answer_value: FiniteFloat = Field(gt=0)
    answer_unit: str
    image: LazyImage

    @field_validator("answer_unit")
    @classmethod
    def _is_a_length(cls, name: str) -> str:
        unit = unit_named(name)
        if unit is None or unit.base != "m":
            raise ValueError(f"{name!r} is no unit of length")
        return name


def load(subset: str, source: Source) -> Rows:
    if source.folder:
        table = DataFolder(source.folder).table(f"{SPLIT}-*.parquet", f"{SPLIT}.parquet")
    else:
        table = load_from_hub(REPOSITORY, None, SPLIT, revision=None, benchmark="q_spatial")
    samples = [_sample(number, row) for number, row in enumerate(table.rows(QSpatialRow))]
    return Rows(samples, table.origin, table.revision)


def _sample(number: int, row: QSpatialRow) -> Sample:
    prompt, form = f"{INSTRUCTION}\nQuestion: {row.question}", TaggedDistance("m", row.question)
    truth = known_unit(row.answer_unit).times(row.answer_value)
    question = Question(prompt, (row.image,), form, {"subject": "the first of the two things"})
    return Sample(str(number), (question,), truth, row.image.digest)


Q_SPATIAL = Benchmark.of("q_spatial", {"plus": Subset(101)}, load, max_new_tokens=1024, repository=REPOSITORY)
