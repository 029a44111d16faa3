"""An answer in the model's own words, which only a judge can grade."""

from dataclasses import dataclass
from typing import ClassVar

from spatialtests.answers.form import AnswerForm

MAX_CHARACTERS = 8000
"""A longer reply is no answer, since the judge must take in all of it."""


@dataclass(frozen=True)
class FreeText(AnswerForm):
    """The answer is the whole reply, reasoning aside."""

    question: str = ""
    needs_judge: ClassVar[bool] = True

    def read(self, text: str, *, cut_short: bool = False) -> str | None:
        """The text, unless it was cut short: it might have gone on to take back what it said."""
        answer = text.strip()
        return answer if answer and not cut_short and len(answer) <= MAX_CHARACTERS else None

    def measure(self, answer: str | None, truth: str) -> dict[str, float]:
        return {"accuracy": 0.0}  # Until a judge says otherwise.

    def chance(self, truth: str, guess: str | None) -> dict[str, float]:
        return {}
