"""The columns that multiple-choice tables on the hub have in common."""

from string import ascii_uppercase
from typing import Self

from pydantic import Field, field_validator, model_validator

from spatialtests.loading.tables import Row
from spatialtests.reading import Choice


class LetteredRow(Row):
    """A row whose `prompt` lists the `choices` as (A), (B), ... and whose `answer` is such a letter."""

    prompt: str = Field(min_length=1)
    choices: tuple[str, ...] = Field(min_length=2, max_length=len(ascii_uppercase))
    answer: str
    question: str | None = None

    @field_validator("answer")
    @classmethod
    def _bare_letter(cls, answer: str) -> str:
        return answer.strip().strip("()").upper()

    @model_validator(mode="after")
    def _answer_is_an_option(self) -> Self:
        if self.answer not in self.form.answers:
            raise ValueError(f"the answer {self.answer!r} is not one of {', '.join(self.form.answers)}")
        return self

    @property
    def form(self) -> Choice:
        return Choice(self.choices, lettered=True, question=self.question or self.prompt.partition("\n")[0])
