"""RealWorldQA: everyday spatial questions, many from a car, released by xAI with Grok-1.5V."""

import re
from typing import Self

from pydantic import model_validator

from spatialtests.answers.count import Count
from spatialtests.answers.form import AnswerForm, Truth
from spatialtests.answers.sample import Question, Sample
from spatialtests.answers.short_answer import ShortAnswer
from spatialtests.answers.yes_no import YesNo
from spatialtests.benchmarks.definition import Benchmark, Rows, Source, Subset
from spatialtests.benchmarks.loading.choices import choice_in
from spatialtests.benchmarks.loading.columns import Image, Text
from spatialtests.benchmarks.loading.hub import folder_or_download
from spatialtests.benchmarks.loading.tables import Row

REPOSITORY = "xai-org/RealworldQA"

SLICES = {"kind": ("choice", "short_answer")}


class RealWorldQaRow(Row):
    """A question that ends in its instruction, which asks for a letter, or else for a word or a number."""

    image: Image
    question: Text
    answer: Text

    @property
    def is_choice(self) -> bool:
        return "single word or number" not in self.question and bool(re.fullmatch("[A-Z]", self.answer.strip()))

    @property
    def form_and_truth(self) -> tuple[AnswerForm, Truth]:
        if self.is_choice:
            return choice_in(self.question), self.answer.strip()
        asked = self.question.partition("Please answer directly")[0].strip()
        answer = ShortAnswer.parse_truth(self.answer)
        if answer in ("yes", "no"):
            return YesNo(asked), answer
        return (Count(asked), int(answer)) if re.fullmatch("[0-9]{1,9}", answer) else (ShortAnswer(asked), answer)

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        form, truth = self.form_and_truth
        if expected := form.expected_truth(truth):
            raise ValueError(f"the answer {self.answer!r} is not {expected}")
        return self


def load(subset: str, source: Source) -> Rows:
    folder = folder_or_download(source.folder, REPOSITORY, "*.parquet", benchmark="realworldqa")
    table = folder.table("test-*.parquet", "test.parquet")
    samples = [_sample(row, number) for number, row in enumerate(table.rows(RealWorldQaRow))]
    return Rows(samples, table.origin, table.revision)


def _sample(row: RealWorldQaRow, number: int) -> Sample:
    form, truth = row.form_and_truth
    slices = {"kind": "choice" if row.is_choice else "short_answer"}
    return Sample(str(number), (Question(row.question, (row.image,), form),), truth, row.image.digest, slices)


REALWORLDQA = Benchmark(
    name="realworldqa",
    subsets={"test": Subset(765, SLICES)},
    overall=Subset(765, SLICES),
    load=load,
    max_new_tokens=1024,
    repository=REPOSITORY,
    licence="CC BY-ND 4.0",
)
