"""SAT: spatial aptitude when the camera or the objects move (arXiv 2412.07755)."""

from typing import Annotated, Self

from pydantic import AliasChoices, Field, model_validator

from spatialtests.answers.chance import with_blind_scores
from spatialtests.answers.choice import Choice, in_every_rotation
from spatialtests.answers.metrics import Metric, order_agreement
from spatialtests.answers.sample import Question, Sample
from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.benchmarks.loading.columns import Images, Text
from spatialtests.benchmarks.loading.hub import folder_or_download
from spatialtests.benchmarks.loading.photos import clusters_of
from spatialtests.benchmarks.loading.tables import Row, label_among

REPOSITORY, FILE = "array/SAT", "SAT_test.parquet"

OPENING = "Answer in natural language."

TWO_FRAMES = "The first image is from the beginning of the video and the second image is from the end."

INSTRUCTION = 'Answer the question using a single word or phrase. Choose between the following options: "{}" or "{}".'

SLICES = {"type": ("action_conseq", "goal_aim", "perspective", "obj_movement", "ego_movement")}


class SatRow(Row):
    """A question with two options, of which the authors' files always list the right one first."""

    question: Text
    question_type: Annotated[str, label_among(*SLICES["type"])]
    answers: tuple[Text, Text]
    correct_answer: str
    images: Images = Field(validation_alias=AliasChoices("image_bytes", "images"))

    @model_validator(mode="after")
    def _one_option_is_right(self) -> Self:
        if self.answers.count(self.correct_answer) != 1:
            raise ValueError(f"the answer {self.correct_answer!r} is not just one of the options {self.answers}")
        return self


def load(subset: str, source: Source) -> Rows:
    folder = folder_or_download(source.folder, REPOSITORY, FILE, benchmark="sat")
    table = folder.table(FILE, "test-*.parquet", "test.parquet")
    rows = list(table.rows(SatRow))
    numbered = enumerate(zip(rows, clusters_of([row.images for row in rows]), strict=True))
    samples = [_sample(row, number, cluster) for number, (row, cluster) in numbered]
    return Rows(with_blind_scores(samples), table.origin, table.revision)


def _sample(row: SatRow, number: int, cluster: str) -> Sample:
    questions = tuple(_question(row, form) for form in in_every_rotation(row.answers, row.question))
    return Sample(str(number), questions, row.correct_answer, cluster, {"type": row.question_type})


def _question(row: SatRow, form: Choice) -> Question:
    frames = [TWO_FRAMES] if row.question_type == "ego_movement" else []
    return Question(" ".join([OPENING, *frames, row.question, INSTRUCTION.format(*form.options)]), row.images, form)


_REAL = Subset(
    150, SLICES, {"accuracy": Metric(), "order_agreement": Metric(of_sample=order_agreement, shows_skill=False)}
)

SAT = Benchmark(
    name="sat", subsets={"real": _REAL}, overall=_REAL, load=load, max_new_tokens=1024, repository=REPOSITORY
)
